#include "views/numa/findings.h"

#include <inttypes.h>

enum {
    MOST_PERCENT = 75,
    MUCH_PERCENT = 25,
    LITTLE_PERCENT = 10,
    /* Starting a program touches a few hundred pages from its main thread. */
    MANY_PAGES = 1024,
};

static void add_finding(GArray *findings, const char *kind, char *text, const char *remedy)
{
    g_array_append_vals(findings, &(NumaFinding){kind, text, remedy}, 1);
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100 * (double)part / (double)whole : 0;
}

static const char *unit_of(const NumaReport *report)
{
    return report->numa->sampling.frequency ? "time sampled on memory" : "accesses";
}

static NumaUse use_of_thread(const NumaProfile *numa, size_t index)
{
    return numa_use(&g_array_index(numa->threads, NumaThread, index).stats);
}

static bool is_in_several_binaries(const GArray *rows, const NumaSymbol *symbol)
{
    for (size_t i = 0; i < rows->len; i++) {
        const NumaSymbol *other = g_array_index(rows, NumaRow, i).symbol;
        if (other->function == symbol->function && other->binary != symbol->binary)
            return true;
    }
    return false;
}

static void append_worst(GString *text, const NumaReport *report, NumaRanking ranking,
                         const char *lead)
{
    const GArray *rows = report->rankings[ranking];
    if (rows->len == 0)
        return;
    const NumaSymbol *symbol = g_array_index(rows, NumaRow, 0).symbol;
    g_autofree char *place = numa_describe_place(report, symbol);
    g_string_append_printf(text, " %s %s (%s", lead, place, symbol->function);
    if (is_in_several_binaries(rows, symbol))
        g_string_append_printf(text, " in %s", short_path(report->paths, symbol->binary));
    g_string_append(text, ").");
}

static bool find_first_touch_mistake(GArray *findings, const NumaReport *report)
{
    const NumaProfile *numa = report->numa;
    size_t toucher = 0;
    NumaUse own = {0};
    for (size_t i = 0; i < numa->threads->len; i++) {
        if (use_of_thread(numa, i).first_touches > own.first_touches) {
            toucher = i;
            own = use_of_thread(numa, i);
        }
    }
    uint64_t accesses = numa_accesses(&report->total);
    double touched = percent(own.first_touches, report->total.first_touches);
    double by_others = percent(accesses - numa_accesses(&own), accesses);
    bool is_harmless =
        numa->node_count > 1 && percent(accesses - report->total.local, accesses) < LITTLE_PERCENT;
    bool is_large =
        own.first_touches >= MANY_PAGES || percent(report->total.remote, accesses) >= MUCH_PERCENT;
    if (touched < MOST_PERCENT || by_others < MUCH_PERCENT || is_harmless || !is_large)
        return false;
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "Thread %zu touched %.0f%% of the pages first, which puts them on its node, "
                    "but other threads have %.0f%% of the %s.",
                    toucher, touched, by_others, unit_of(report));
    append_worst(text, report, NUMA_FIRST_TOUCH_LINES, "Most were first touched at");
    append_worst(text, report, NUMA_ALLOCATION_SITES, "The worst block is allocated at");
    add_finding(findings, "first-touch", g_string_free(text, FALSE),
                "Let each thread initialise the part that it will use. If all threads use all of "
                "it, spread it with `numactl --interleave=all`.");
    return true;
}

static void find_remote_use(GArray *findings, const NumaReport *report)
{
    if (percent(report->total.remote, numa_accesses(&report->total)) < LITTLE_PERCENT)
        return;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Memory on another node has %.1f%% of the %s%s.",
                    numa_remote_percent(&report->total), unit_of(report),
                    report->total.unpinned ? " that are known to be local or remote" : "");
    append_worst(text, report, NUMA_LINES, "The worst line is");
    append_worst(text, report, NUMA_ALLOCATION_SITES, "The worst block is allocated at");
    add_finding(findings, "remote", g_string_free(text, FALSE),
                "Run the threads that use a block on the node that holds it, or place the block "
                "with mbind() or numa_alloc_onnode().");
}

static void find_unpinned_threads(GArray *findings, const NumaReport *report)
{
    const NumaProfile *numa = report->numa;
    size_t count = 0;
    uint64_t accesses = 0;
    for (size_t i = 0; i < numa->threads->len; i++) {
        NumaUse use = use_of_thread(numa, i);
        if (g_array_index(numa->threads, NumaThread, i).node >= 0)
            continue;
        count++;
        accesses = saturating_add(accesses, numa_accesses(&use));
    }
    double share = percent(accesses, numa_accesses(&report->total));
    if (share < LITTLE_PERCENT)
        return;
    add_finding(findings, "unpinned",
                g_strdup_printf("Threads are not pinned to a node (%zu of %u, with %.0f%% of the "
                                "%s), so the kernel may move them away from their memory.",
                                count, numa->threads->len, share, unit_of(report)),
                "Pin them with pthread_setaffinity_np(), OMP_PROC_BIND=true or "
                "`numactl --cpunodebind`.");
}

static void find_gaps(GArray *findings, const NumaReport *report)
{
    const NumaSampling *sampling = &report->numa->sampling;
    double unknown = percent(sampling->without_address, sampling->samples);
    if (unknown >= MUCH_PERCENT)
        add_finding(findings, "unknown-addresses",
                    g_strdup_printf("%.0f%% of the samples have no data address: the code was not "
                                    "using memory, or a load overwrote its own pointer.",
                                    unknown),
                    "For lines with many such samples, go by where their data is first touched.");
    if (sampling->lost_records > 0 || sampling->lost_allocations > 0)
        add_finding(findings, "lost",
                    g_strdup_printf("%" PRIu64 " records and %" PRIu64
                                    " allocations were lost, so the counts are too low.",
                                    sampling->lost_records, sampling->lost_allocations),
                    "Leave a CPU free for the recorder, or raise kernel.perf_event_mlock_kb.");
}

static void clear_finding(void *finding)
{
    g_free(((NumaFinding *)finding)->text);
}

GArray *numa_findings(const NumaReport *report)
{
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(NumaFinding));
    g_array_set_clear_func(findings, clear_finding);
    if (report->numa->node_count == 1)
        add_finding(findings, "one-node",
                    g_strdup("The machine has one NUMA node, so all memory is local. The first "
                             "touches still show which thread would place each page."),
                    "Record on a machine with several nodes to see remote memory.");
    if (!find_first_touch_mistake(findings, report))
        find_remote_use(findings, report);
    if (report->numa->node_count > 1)
        find_unpinned_threads(findings, report);
    find_gaps(findings, report);
    return findings;
}
