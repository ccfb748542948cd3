#include "views/numa/functions.h"

#include "base/order.h"

#define BIT(metric) (1U << (metric))

enum {
    REMOTE = BIT(NUMA_REMOTE) | BIT(NUMA_REMOTE_MCDRAM),
    ACCESSES = REMOTE | BIT(NUMA_LOCAL) | BIT(NUMA_LOCAL_MCDRAM) | BIT(NUMA_UNPINNED_PAGE) |
               BIT(NUMA_UNPINNED_THREAD) | BIT(NUMA_UNPINNED_BOTH),
};

static const struct {
    const char *name;
    unsigned metrics;
    bool adds_without_address;
} sums[] = {
    {"allAccesses", ACCESSES},
    {"allSamples", ACCESSES, true},
    {"allRemote", REMOTE},
    {"allFirstTouches", BIT(NUMA_FIRST_TOUCH) | BIT(NUMA_UNPINNED_FIRST_TOUCH)},
    {"allMcdram", BIT(NUMA_LOCAL_MCDRAM) | BIT(NUMA_REMOTE_MCDRAM)},
    {"withoutAddress", 0, true},
};

typedef struct {
    const GArray *places; /* of NumaPlace */
    const NumaSymbol *symbol;
    uint64_t value;
} FunctionRow;

bool numa_measure_parse(const char *name, NumaSide side, NumaMeasure *measure, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
        *measure = (NumaMeasure){side, sums[i].metrics,
                                 sums[i].adds_without_address && side == NUMA_ACCESS_SIDE};
        if (!name || g_str_equal(name, sums[i].name))
            return true;
    }
    for (NumaMetric metric = 0; metric < NUMA_METRICS; metric++) {
        *measure = (NumaMeasure){side, BIT(metric)};
        if (g_str_equal(name, numa_metric_names[metric]))
            return true;
    }
    return fail(error, ERROR_USAGE, "there is no NUMA metric '%s'", name);
}

const char *numa_measure_name(size_t index)
{
    if (index < G_N_ELEMENTS(sums))
        return sums[index].name;
    index -= G_N_ELEMENTS(sums);
    return index < NUMA_METRICS ? numa_metric_names[index] : NULL;
}

/* `stats` may be NULL. */
static uint64_t measure_of(const NumaMeasure *measure, const NumaStats *stats,
                           uint64_t without_address)
{
    uint64_t value = measure->adds_without_address ? without_address : 0;
    for (NumaMetric metric = 0; stats && metric < NUMA_METRICS; metric++) {
        if (measure->metrics & BIT(metric))
            value = saturating_add(value, stats->of[metric]);
    }
    return value;
}

static FunctionRow sum_function(const GArray *places, const NumaMeasure *measure)
{
    FunctionRow row = {places, g_array_index(places, NumaPlace, 0).symbol};
    for (size_t i = 0; i < places->len; i++) {
        const NumaPlace *place = &g_array_index(places, NumaPlace, i);
        if (place->side == measure->side)
            row.value = saturating_add(row.value,
                                       measure_of(measure, place->stats, place->without_address));
    }
    return row;
}

static GArray *sum_functions(const NumaIndex *index, const NumaMeasure *measure)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(FunctionRow));
    g_autoptr(GList) binaries = g_hash_table_get_values(index->binaries);
    for (const GList *binary = binaries; binary; binary = binary->next) {
        g_autoptr(GList) functions = g_hash_table_get_values(binary->data);
        for (const GList *function = functions; function; function = function->next) {
            FunctionRow row = sum_function(function->data, measure);
            if (row.value > 0)
                g_array_append_val(rows, row);
        }
    }
    return rows;
}

static int largest_first(const void *left_row, const void *right_row)
{
    const FunctionRow *left = left_row;
    const FunctionRow *right = right_row;
    int order = larger_first(left->value, right->value);
    if (order == 0)
        order = strcmp(left->symbol->function, right->symbol->function);
    return order ? order : strcmp(left->symbol->binary, right->symbol->binary);
}

static const NumaSymbol *worst_line(const FunctionRow *row, const NumaMeasure *measure)
{
    g_autoptr(GArray) lines = numa_sum_lines(row->places, NULL);
    const NumaSymbol *worst = row->symbol;
    uint64_t most = 0;
    for (size_t i = 0; i < lines->len; i++) {
        const NumaSum *line = &g_array_index(lines, NumaSum, i);
        uint64_t value = measure_of(measure, &line->sides[measure->side], line->without_address);
        if (value > most && line->first->line > 0) {
            worst = line->first;
            most = value;
        }
    }
    return worst;
}

static void write_row(Json *json, const FunctionRow *row, const NumaMeasure *measure)
{
    const NumaSymbol *worst = worst_line(row, measure);
    json_begin_object(json, NULL);
    json_string(json, "name", worst->function);
    json_string(json, "file", worst->file);
    if (worst->line > 0)
        json_uint(json, "line", worst->line);
    else
        json_null(json, "line");
    json_string(json, "binary", worst->binary);
    json_uint(json, "value", row->value);
    json_end_object(json);
}

static void write_parts(Json *json, const NumaMeasure *measure)
{
    json_begin_array(json, "parts");
    for (NumaMetric metric = 0; metric < NUMA_METRICS; metric++) {
        if (measure->metrics & BIT(metric))
            json_string(json, NULL, numa_metric_names[metric]);
    }
    if (measure->adds_without_address)
        json_string(json, NULL, "withoutAddress");
    json_end_array(json);
}

size_t numa_write_functions(Json *json, const NumaIndex *index, const NumaMeasure *measure,
                            const char *search, size_t limit)
{
    g_autoptr(GArray) rows = sum_functions(index, measure);
    g_array_sort(rows, largest_first);
    uint64_t total = 0;
    size_t found = 0;
    json_begin_object(json, NULL);
    write_parts(json, measure);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < rows->len; i++) {
        const FunctionRow *row = &g_array_index(rows, FunctionRow, i);
        total = saturating_add(total, row->value);
        if ((!search || strcasestr(row->symbol->function, search)) && found++ < limit)
            write_row(json, row, measure);
    }
    json_end_array(json);
    json_uint(json, "total", total);
    size_t left_out = found - MIN(found, limit);
    json_uint(json, "left_out", left_out);
    json_end_object(json);
    return left_out;
}
