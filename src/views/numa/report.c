#include "views/numa/report.h"

#include "base/order.h"
#include "profile/grouping.h"

#include <inttypes.h>
#include <math.h>

/* Fewer remote samples than this, as from a program's start, do not put a row on top. */
enum { FEWEST_TELLING_SAMPLES = 10 };

typedef struct {
    NumaRanking ranking;
    GArray *rows;
    IdTable keys;
    IdTable names; /* numbers the strings, so that two of them fit in one key */
} Ranker;

NumaTally numa_tally(const NumaStats *stats)
{
    const uint64_t *of = stats->of;
    return (NumaTally){
        .local = saturating_add(of[NUMA_LOCAL], of[NUMA_LOCAL_MCDRAM]),
        .remote = saturating_add(of[NUMA_REMOTE], of[NUMA_REMOTE_MCDRAM]),
        .unpinned = saturating_add(of[NUMA_UNPINNED_PAGE], saturating_add(of[NUMA_UNPINNED_THREAD],
                                                                          of[NUMA_UNPINNED_BOTH])),
        .first_touches = saturating_add(of[NUMA_FIRST_TOUCH], of[NUMA_UNPINNED_FIRST_TOUCH]),
    };
}

uint64_t numa_accesses(const NumaTally *tally)
{
    return saturating_add(saturating_add(tally->local, tally->remote), tally->unpinned);
}

double numa_remote_percent(const NumaTally *tally)
{
    double known = (double)tally->local + (double)tally->remote;
    return known > 0 ? 100 * (double)tally->remote / known : NAN;
}

char *numa_describe_place(const NumaProfile *numa, const NumaSymbol *symbol)
{
    if (symbol->line > 0)
        return g_strdup_printf("%s:%u", path_last_part(symbol->file), symbol->line);
    const NumaMapping *mapping = numa_find_mapping(numa, symbol->address);
    return g_strdup_printf("%s+0x%" PRIx64, path_last_part(symbol->binary),
                           symbol->address - (mapping ? mapping->base : 0));
}

/* Unlike the queries, this keeps apart what only shares a name, or has no line. */
static NumaRow *row_of(Ranker *ranker, const NumaSymbol *symbol)
{
    uint64_t key = symbol->address;
    uint32_t subkey = 0;
    if (ranker->ranking == NUMA_FUNCTIONS) {
        key = (uintptr_t)symbol->function;
        subkey = id_table_intern(&ranker->names, (uintptr_t)symbol->binary, 0, ranker->names.count);
    } else if (symbol->line > 0) {
        key = (uintptr_t)symbol->file;
        subkey = symbol->line;
    }
    uint32_t index = id_table_intern(&ranker->keys, key, subkey, ranker->rows->len);
    if (index == ranker->rows->len)
        g_array_append_vals(ranker->rows, &(NumaRow){symbol}, 1);
    return &g_array_index(ranker->rows, NumaRow, index);
}

static void add_tally(NumaTally *sum, const NumaTally *more)
{
    sum->local = saturating_add(sum->local, more->local);
    sum->remote = saturating_add(sum->remote, more->remote);
    sum->unpinned = saturating_add(sum->unpinned, more->unpinned);
    sum->first_touches = saturating_add(sum->first_touches, more->first_touches);
}

static int by_first_touches(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return larger_first(((const NumaRow *)left)->tally.first_touches,
                        ((const NumaRow *)right)->tally.first_touches);
}

static uint64_t telling_remote(const NumaProfile *numa, const NumaRow *row)
{
    bool is_noise = numa->sampling.frequency && row->tally.remote < FEWEST_TELLING_SAMPLES;
    return is_noise ? 0 : row->tally.remote;
}

static int by_remote(const void *left, const void *right, void *numa)
{
    const NumaRow *first = left;
    const NumaRow *second = right;
    int order = larger_first(telling_remote(numa, first), telling_remote(numa, second));
    if (order == 0)
        order =
            larger_first(saturating_add(numa_accesses(&first->tally), first->without_address),
                         saturating_add(numa_accesses(&second->tally), second->without_address));
    return order ? order : by_first_touches(left, right, NULL);
}

static bool belongs(NumaRanking ranking, const NumaTally *tally)
{
    if (ranking == NUMA_FIRST_TOUCH_LINES)
        return tally->first_touches > 0;
    return numa_accesses(tally) > 0 || tally->first_touches > 0;
}

static GArray *rank(const NumaProfile *numa, NumaRanking ranking)
{
    Ranker ranker = {ranking, g_array_new(FALSE, FALSE, sizeof(NumaRow))};
    NumaSide side = ranking == NUMA_ALLOCATION_SITES ? NUMA_ALLOC_SIDE : NUMA_ACCESS_SIDE;
    for (size_t i = 0; i < numa->entries[side]->len; i++) {
        const NumaEntry *entry = numa_entry(numa, side, i);
        NumaTally tally = numa_tally(&entry->stats);
        if (belongs(ranking, &tally))
            add_tally(&row_of(&ranker, numa_symbol(numa, entry->stack[0]))->tally, &tally);
    }
    for (size_t i = 0; ranking <= NUMA_LINES && i < numa->unrecovered->len; i++) {
        const NumaUnrecovered *entry = &g_array_index(numa->unrecovered, NumaUnrecovered, i);
        NumaRow *row = row_of(&ranker, numa_symbol(numa, entry->symbol));
        row->without_address = saturating_add(row->without_address, entry->count);
    }
    id_table_clear(&ranker.keys);
    id_table_clear(&ranker.names);
    g_array_sort_with_data(ranker.rows,
                           ranking == NUMA_FIRST_TOUCH_LINES ? by_first_touches : by_remote,
                           (void *)numa);
    return ranker.rows;
}

static void clear_finding(void *finding)
{
    g_free(((NumaFinding *)finding)->text);
}

NumaReport *numa_report_new(const NumaProfile *numa)
{
    NumaReport *report = g_new(NumaReport, 1);
    *report = (NumaReport){numa, numa_tally(&numa->total)};
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++)
        report->rankings[ranking] = rank(numa, ranking);
    report->findings = g_array_new(FALSE, FALSE, sizeof(NumaFinding));
    g_array_set_clear_func(report->findings, clear_finding);
    numa_report_find(report);
    return report;
}

void numa_report_free(NumaReport *report)
{
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++)
        g_array_unref(report->rankings[ranking]);
    g_array_unref(report->findings);
    g_free(report);
}
