#include "formats/lnt/reader.h"

#include "formats/format.h"
#include "formats/lnt/lnt.h"
#include "formats/lnt/sampled.h"
#include "profile/grouping.h"

#include <math.h>

/* Stored percentages are rounded, so those that come this near to 100 are all there is. */
#define NEARLY_ALL 99.999

enum { MAX_TOTALS = 2048 };

/* Shares out a whole number so that the rounded parts add up to it. */
typedef struct {
    uint64_t whole;
    double percent_in_all;
    double percent_so_far;
    uint64_t given;
} Shares;

typedef struct {
    Profile *profile;
    ModuleId module;
    IdTable metrics;  /* by the address of the counter's name */
    Shares *totals;   /* by metric */
    Shares *function; /* by metric; all zero between functions */
} Converter;

static uint64_t rounded(double value)
{
    if (value >= (double)UINT64_MAX)
        return UINT64_MAX;
    return value > 0 ? (uint64_t)round(value) : 0;
}

static double percent_of(const LntCounter *counter)
{
    return isfinite(counter->number.value) ? MAX(0, counter->number.value) : 0;
}

static uint64_t take_share(Shares *shares, double percent)
{
    shares->percent_so_far += percent;
    double all = shares->percent_in_all > NEARLY_ALL ? shares->percent_in_all : 100;
    uint64_t due =
        MIN(shares->whole, rounded((double)shares->whole * (shares->percent_so_far / all)));
    if (shares->percent_so_far >= all)
        due = shares->whole;
    uint64_t share = due - MIN(due, shares->given);
    shares->given += share;
    return share;
}

static void shares_allow_excess(Shares *shares)
{
    if (shares->percent_in_all > 100 + (100 - NEARLY_ALL))
        shares->whole = rounded((double)shares->whole * shares->percent_in_all / 100);
}

static MetricId metric_of(const Converter *converter, const LntCounter *counter)
{
    return id_table_find(&converter->metrics, (uintptr_t)counter->name, 0);
}

static void add_value(Converter *converter, LocationId location, MetricId metric, uint64_t value)
{
    Sample sample = {profile_add_stack(converter->profile, &location, 1), 0, metric, 0, value};
    profile_add_sample(converter->profile, &sample);
}

static void add_remainder(Converter *converter, const char *name, MetricId metric, Shares *shares)
{
    if (shares->given < shares->whole)
        add_value(
            converter,
            profile_add_named_location(converter->profile, converter->module, &(Frame){name}, 1),
            metric, shares->whole - shares->given);
    *shares = (Shares){0};
}

/*
 * Stores the function's text and returns what to add to an address for its offset. Functions may
 * overlap, in one profile or in two that are merged, so each is placed by a hash of its code.
 */
static uint64_t add_code(Converter *converter, const LntFunction *function)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(CodeLine));
    uint64_t hash = hash_mix(g_str_hash(function->name), strlen(function->name));
    for (size_t i = 0; i < function->length; i++) {
        const LntInstruction *instruction = lnt_instruction(function, i);
        g_array_append_vals(lines, &(CodeLine){instruction->address, instruction->text}, 1);
        hash = hash_mix(hash + g_str_hash(instruction->text), instruction->address);
    }
    if (lines->len == 0)
        return 0;
    sort_by_address(lines);
    CodeLine *sorted = (CodeLine *)lines->data;
    uint64_t address = sorted[0].offset;
    uint64_t offset = MIN(hash >> 1, UINT64_MAX - (sorted[lines->len - 1].offset - address));
    size_t kept = 0;
    for (size_t i = 0; i < lines->len; i++) {
        CodeLine line = {sorted[i].offset - address + offset, sorted[i].text};
        if (kept == 0 || line.offset != sorted[kept - 1].offset)
            sorted[kept++] = line;
    }
    g_array_set_size(lines, kept);
    profile_add_code(converter->profile, &(FunctionCode){converter->module, function->name, offset,
                                                         address, .text = lines});
    return offset - address;
}

static void add_instructions(Converter *converter, const LntFunction *function)
{
    uint64_t bias = add_code(converter, function);
    Frame frame = {profile_intern(converter->profile, function->name)};
    for (size_t i = 0; i < function->length; i++) {
        const LntInstruction *instruction = lnt_instruction(function, i);
        for (size_t j = 0; j < instruction->counter_count; j++) {
            const LntCounter *counter = lnt_line_counter(function, instruction, j);
            MetricId metric = metric_of(converter, counter);
            if (metric == ID_NONE || converter->function[metric].whole == 0)
                continue;
            uint64_t value = take_share(&converter->function[metric], percent_of(counter));
            if (value == 0)
                continue;
            LocationId location = profile_add_location(converter->profile, converter->module,
                                                       instruction->address + bias);
            profile_set_interned_frames(converter->profile, location, &frame, 1);
            add_value(converter, location, metric, value);
        }
    }
}

static void sum_percentages(const Converter *converter, const GArray *counters, Shares *shares)
{
    for (size_t i = 0; i < counters->len; i++) {
        MetricId metric = metric_of(converter, lnt_counter(counters, i));
        if (metric != ID_NONE && shares[metric].whole > 0)
            shares[metric].percent_in_all += percent_of(lnt_counter(counters, i));
    }
}

static void add_function(Converter *converter, const LntFunction *function)
{
    for (size_t i = 0; i < function->counters->len; i++) {
        const LntCounter *counter = lnt_counter(function->counters, i);
        MetricId metric = metric_of(converter, counter);
        if (metric != ID_NONE)
            converter->function[metric].whole =
                take_share(&converter->totals[metric], percent_of(counter));
    }
    sum_percentages(converter, function->line_counters, converter->function);
    add_instructions(converter, function);
    for (size_t i = 0; i < function->counters->len; i++) {
        MetricId metric = metric_of(converter, lnt_counter(function->counters, i));
        if (metric != ID_NONE)
            add_remainder(converter, function->name, metric, &converter->function[metric]);
    }
}

static void add_metrics(Converter *converter, const GArray *totals)
{
    for (size_t i = 0; i < totals->len; i++) {
        const LntCounter *total = lnt_counter(totals, i);
        bool is_time = g_str_has_prefix(total->name, "cpu-clock") ||
                       g_str_has_prefix(total->name, "task-clock");
        MetricId metric = profile_add_metric(
            converter->profile, &(Metric){total->name, is_time ? "nanoseconds" : "count", true});
        id_table_intern(&converter->metrics, (uintptr_t)total->name, 0, metric);
        bool is_exact = total->number.is_integer && total->number.value >= 0;
        converter->totals[metric].whole =
            is_exact ? total->number.magnitude : rounded(trunc(total->number.value));
    }
}

Profile *lnt_to_profile(LntProfile *lnt, GError **error)
{
    if (lnt->counters->len > MAX_TOTALS) {
        set_error(error, ERROR_LIMIT, "it has more than the limit of %d counters", MAX_TOTALS);
        return NULL;
    }
    if (!lnt_load_all_code(lnt, error))
        return NULL;
    g_autofree Shares *totals = g_new0(Shares, lnt->counters->len + 1);
    g_autofree Shares *function = g_new0(Shares, lnt->counters->len + 1);
    Converter converter = {profile_new(), .totals = totals, .function = function};
    converter.module = profile_add_module(converter.profile, &(Module){MODULE_NAMED});
    add_metrics(&converter, lnt->counters);
    for (size_t i = 0; i < lnt->functions->len; i++)
        sum_percentages(&converter, ((LntFunction *)lnt->functions->pdata[i])->counters, totals);
    /* LNT counts aliases twice. Scaling such a sum back to 100 would change every function's. */
    for (MetricId metric = 0; metric < converter.profile->metrics->len; metric++)
        shares_allow_excess(&totals[metric]);
    for (size_t i = 0; i < lnt->functions->len; i++)
        add_function(&converter, lnt->functions->pdata[i]);
    /* What fell below LNT's cut-offs keeps its place, so that percentages stay as stored. */
    for (MetricId metric = 0; metric < converter.profile->metrics->len; metric++)
        add_remainder(&converter, UNKNOWN_NAME, metric, &totals[metric]);
    id_table_clear(&converter.metrics);
    if (lnt->stored && !lnt->is_cut)
        profile_set_part(converter.profile, LNT_PART, lnt->stored);
    return converter.profile;
}

static bool recognises_lnt(const Source *source)
{
    return source->bytes && lnt_recognise(source->bytes);
}

static Profile *read_lnt(const Source *source, GError **error)
{
    g_autoptr(LntProfile) lnt = lnt_read(source->bytes, error);
    if (lnt && lnt->is_cut)
        monitor_warn(source->monitor, "%s is cut short; using its %u whole functions", source->name,
                     lnt->functions->len);
    return lnt ? lnt_to_profile(lnt, error) : NULL;
}

static const Reader lnt_reader = {.name = "lnt", .recognises = recognises_lnt, .read = read_lnt};
REGISTER_READER(lnt_reader);
