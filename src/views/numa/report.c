#include "views/numa/report.h"

#include "base/order.h"

#include <inttypes.h>
#include <math.h>

/* Fewer remote samples than this, as from a program's start, do not put a row on top. */
enum { FEWEST_REMOTE_SAMPLES = 10 };

typedef struct {
    NumaRanking ranking;
    GArray *rows;
    IdTable keys;
    IdTable names; /* numbers the strings, so that two of them fit in one key */
} RankingRows;

NumaUse numa_use(const NumaStats *stats)
{
    const uint64_t *of = stats->of;
    return (NumaUse){
        .local = saturating_add(of[NUMA_LOCAL], of[NUMA_LOCAL_MCDRAM]),
        .remote = saturating_add(of[NUMA_REMOTE], of[NUMA_REMOTE_MCDRAM]),
        .unpinned = saturating_add(of[NUMA_UNPINNED_PAGE], saturating_add(of[NUMA_UNPINNED_THREAD],
                                                                          of[NUMA_UNPINNED_BOTH])),
        .first_touches = saturating_add(of[NUMA_FIRST_TOUCH], of[NUMA_UNPINNED_FIRST_TOUCH]),
    };
}

uint64_t numa_accesses(const NumaUse *use)
{
    return saturating_add(saturating_add(use->local, use->remote), use->unpinned);
}

double numa_remote_percent(const NumaUse *use)
{
    double known = (double)use->local + (double)use->remote;
    return known > 0 ? 100 * (double)use->remote / known : NAN;
}

const char *numa_ranking_name(NumaRanking ranking)
{
    static const char *const names[NUMA_RANKINGS] = {"functions", "lines", "allocation_sites",
                                                     "first_touches"};
    return names[ranking];
}

char *numa_describe_place(const NumaReport *report, const NumaSymbol *symbol)
{
    if (symbol->line > 0)
        return g_strdup_printf("%s:%u", short_path(report->paths, symbol->file), symbol->line);
    const NumaMapping *mapping = numa_find_mapping(report->numa, symbol->address);
    return g_strdup_printf("%s+0x%" PRIx64, short_path(report->paths, symbol->binary),
                           symbol->address - (mapping ? mapping->base : 0));
}

/* Unlike the queries, this keeps apart what is in different binaries, or has no line. */
static NumaRow *row_of(RankingRows *table, const NumaSymbol *symbol)
{
    uint64_t key = symbol->address;
    uint32_t subkey = 0;
    uint32_t binary =
        id_table_intern(&table->names, (uintptr_t)symbol->binary, 0, table->names.count);
    if (table->ranking == NUMA_FUNCTIONS) {
        key = (uintptr_t)symbol->function;
        subkey = binary + 1;
    } else if (symbol->line > 0) {
        uint64_t file =
            id_table_intern(&table->names, (uintptr_t)symbol->file, 0, table->names.count);
        key = file << 32 | symbol->line;
        subkey = binary + 1;
    }
    uint32_t index = id_table_intern(&table->keys, key, subkey, table->rows->len);
    if (index == table->rows->len)
        g_array_append_vals(table->rows, &(NumaRow){symbol}, 1);
    return &g_array_index(table->rows, NumaRow, index);
}

static void add_use(NumaUse *sum, const NumaUse *more)
{
    sum->local = saturating_add(sum->local, more->local);
    sum->remote = saturating_add(sum->remote, more->remote);
    sum->unpinned = saturating_add(sum->unpinned, more->unpinned);
    sum->first_touches = saturating_add(sum->first_touches, more->first_touches);
}

static int by_first_touches(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return larger_first(((const NumaRow *)left)->use.first_touches,
                        ((const NumaRow *)right)->use.first_touches);
}

static uint64_t remote_above_noise(const NumaProfile *numa, const NumaRow *row)
{
    bool is_noise = numa->sampling.frequency && row->use.remote < FEWEST_REMOTE_SAMPLES;
    return is_noise ? 0 : row->use.remote;
}

static int by_remote(const void *left, const void *right, void *numa)
{
    const NumaRow *first = left;
    const NumaRow *second = right;
    int order = larger_first(remote_above_noise(numa, first), remote_above_noise(numa, second));
    if (order == 0)
        order = larger_first(saturating_add(numa_accesses(&first->use), first->without_address),
                             saturating_add(numa_accesses(&second->use), second->without_address));
    return order ? order : by_first_touches(left, right, NULL);
}

static bool belongs(NumaRanking ranking, const NumaUse *use)
{
    if (ranking == NUMA_FIRST_TOUCH_LINES)
        return use->first_touches > 0;
    return numa_accesses(use) > 0 || use->first_touches > 0;
}

static GArray *rank(const NumaProfile *numa, NumaRanking ranking)
{
    RankingRows table = {ranking, g_array_new(FALSE, FALSE, sizeof(NumaRow))};
    NumaSide side = ranking == NUMA_ALLOCATION_SITES ? NUMA_ALLOC_SIDE : NUMA_ACCESS_SIDE;
    for (size_t i = 0; i < numa->entries[side]->len; i++) {
        const NumaEntry *entry = numa_entry(numa, side, i);
        NumaUse use = numa_use(&entry->stats);
        if (belongs(ranking, &use))
            add_use(&row_of(&table, numa_symbol(numa, entry->stack[0]))->use, &use);
    }
    for (size_t i = 0; ranking <= NUMA_LINES && i < numa->unrecovered->len; i++) {
        const NumaUnrecovered *entry = &g_array_index(numa->unrecovered, NumaUnrecovered, i);
        NumaRow *row = row_of(&table, numa_symbol(numa, entry->symbol));
        row->without_address = saturating_add(row->without_address, entry->count);
    }
    id_table_clear(&table.keys);
    id_table_clear(&table.names);
    g_array_sort_with_data(
        table.rows, ranking == NUMA_FIRST_TOUCH_LINES ? by_first_touches : by_remote, (void *)numa);
    return table.rows;
}

NumaReport *numa_report_new(const NumaProfile *numa)
{
    NumaReport *report = g_new(NumaReport, 1);
    *report = (NumaReport){numa, numa_use(&numa->total)};
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++)
        report->rankings[ranking] = rank(numa, ranking);
    report->paths = short_paths_new();
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++) {
        for (size_t i = 0; i < report->rankings[ranking]->len; i++) {
            const NumaSymbol *symbol = g_array_index(report->rankings[ranking], NumaRow, i).symbol;
            short_paths_add(report->paths, symbol->file);
            short_paths_add(report->paths, symbol->binary);
        }
    }
    return report;
}

void numa_report_free(NumaReport *report)
{
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++)
        g_array_unref(report->rankings[ranking]);
    short_paths_free(report->paths);
    g_free(report);
}
