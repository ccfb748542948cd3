#include "views/experiment.h"

#include "base/order.h"
#include "profile/quantity.h"
#include "stats/series.h"
#include "store/experiments.h"
#include "views/cells.h"

#include <math.h>

enum { MAX_PARAMETER_COLUMNS = 256, SHORT_HASH_DIGITS = 8 };

static void add_quantity(Table *table, double value, const char *unit)
{
    if (isnan(value))
        table_add_null(table);
    else
        table_add_amount(table, llround(value), unit);
}

Table *experiments_table(const GPtrArray *entries)
{
    Table *table = table_new((const Column[]){{"experiment", "Experiment"},
                                              {"runs", "Runs"},
                                              {"first_time", "First"},
                                              {"last_time", "Last"},
                                              {0}});
    for (size_t i = 0; i < entries->len; i++) {
        const ExperimentEntry *entry = entries->pdata[i];
        table_add_text(table, entry->name);
        table_add_uint(table, entry->runs);
        table_add_time(table, entry->first_ns);
        table_add_time(table, entry->last_ns);
    }
    return table;
}

/* The parameters of all runs, each with its column's key for a value. */
static GArray *parameter_columns(const GPtrArray *runs)
{
    GArray *columns = parameters_new();
    for (size_t i = 0; i < runs->len; i++) {
        const GArray *parameters = ((const TraceRun *)runs->pdata[i])->parameters;
        for (size_t j = 0; j < parameters->len && columns->len < MAX_PARAMETER_COLUMNS; j++) {
            const char *name = g_array_index(parameters, Parameter, j).name;
            g_autofree char *key = g_strconcat("parameters.", name, NULL);
            parameters_set(columns, name, key);
        }
    }
    return columns;
}

static Table *new_table_with_parameters(const Column *fixed, const GArray *parameters)
{
    g_autoptr(GArray) columns = g_array_new(TRUE, TRUE, sizeof(Column));
    for (; fixed->key; fixed++)
        g_array_append_vals(columns, fixed, 1);
    for (size_t i = 0; i < parameters->len; i++)
        g_array_append_vals(columns, &(Column){g_array_index(parameters, Parameter, i).value}, 1);
    return table_new((const Column *)columns->data);
}

static void add_parameters(Table *table, const GArray *columns, const TraceRun *run)
{
    for (size_t i = 0; i < columns->len; i++) {
        const char *value =
            parameters_get(run->parameters, g_array_index(columns, Parameter, i).name);
        if (!value || !parameter_is_number(value))
            table_add_text(table, value);
        else if (strchr(value, '.'))
            table_add_number(table, g_ascii_strtod(value, NULL));
        else
            table_add_int(table, g_ascii_strtoll(value, NULL, 10));
    }
}

static void add_build(Table *table, const TraceBuild *build)
{
    table_add_text(table, build->type);
    table_add_text(table, build->range);
    table_add_text(table, build->program);
    if (build->program)
        table_show_as(table, "%.*s", SHORT_HASH_DIGITS, build->program);
}

static double trace_bytes(const TraceRun *run)
{
    return isnan(run->span_seconds) ? NAN : (double)run->trace_bytes;
}

static void add_run(Table *table, const TraceRun *run)
{
    g_autoptr(GString) use = g_string_new(NULL);
    for (size_t cpu = 0; cpu < run->cpu_percent->len; cpu++)
        g_string_append_printf(use, "%s%g", cpu ? " " : "",
                               g_array_index(run->cpu_percent, double, cpu));
    table_add_id(table, run->id);
    table_add_text(table, run->start_time);
    table_add_uint(table, run->round);
    add_build(table, &run->build);
    table_add_seconds(table, run->plain_seconds);
    table_add_seconds(table, run->traced_seconds);
    table_add_percent(table, run->failure ? NAN : trace_run_overhead(run));
    table_add_number(table, trace_bytes(run) / 1024);
    add_quantity(table, trace_bytes(run), "bytes");
    table_add_text(table, use->str);
    table_add_number(table, run->core < 0 ? NAN : (double)run->core);
    table_add_text(table, run->failure ? "failed" : "ok");
    table_add_text(table, run->input);
    table_add_text(table, run->failure);
}

Table *experiment_runs_table(const GPtrArray *runs)
{
    static const Column columns[] = {
        {"id", "Run"},
        {"start_time"},
        {"round"},
        {"build.type", "Type"},
        {"build.range", "Range"},
        {"build.program"},
        {"times.vanilla", "Plain"},
        {"times.full", "Traced"},
        {"overhead_percent", "Overhead"},
        {"sizes.full"},
        {"sizes.full_bytes", "Trace"},
        {"stats.cpu_utilization"},
        {"stats.core"},
        {"status", "Status"},
        {"input", "Input"},
        {"failure", "Failure"},
        {0},
    };
    g_autoptr(GArray) parameters = parameter_columns(runs);
    Table *table = new_table_with_parameters(columns, parameters);
    for (size_t i = 0; i < runs->len; i++) {
        add_run(table, runs->pdata[i]);
        add_parameters(table, parameters, runs->pdata[i]);
    }
    return table;
}

/* In the table of builds. */
static bool are_of_one_row(const TraceRun *left, const TraceRun *right)
{
    return trace_build_equal(&left->build, &right->build) &&
           left->is_baseline == right->is_baseline && g_strcmp0(left->tracing, right->tracing) == 0;
}

static GPtrArray *group_by_build_and_tracing(const GPtrArray *runs)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        GPtrArray *group = NULL;
        for (size_t j = groups->len; j-- > 0 && !group;) {
            if (are_of_one_row(first_run(groups->pdata[j]), run))
                group = groups->pdata[j];
        }
        if (!group)
            g_ptr_array_add(groups, group = g_ptr_array_new());
        g_ptr_array_add(group, run);
    }
    return groups;
}

static void add_build_row(Table *table, const GPtrArray *runs)
{
    g_autoptr(GArray) overheads = series_new();
    g_autoptr(GArray) sizes = series_new();
    size_t failures = 0;
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        failures += run->failure != NULL;
        if (!run->failure && !isnan(trace_run_overhead(run)))
            series_add(overheads, trace_run_overhead(run));
        if (!run->failure && !isnan(trace_bytes(run)))
            series_add(sizes, trace_bytes(run));
    }
    const TraceRun *first = first_run(runs);
    add_build(table, &first->build);
    table_add_uint(table, runs->len);
    table_add_uint(table, failures);
    table_add_seconds(table, runs_time(runs, TIME_PLAIN, 0.5));
    table_add_seconds(table, runs_time(runs, TIME_TRACED, 0.5));
    table_add_percent(table, series_median(overheads));
    add_quantity(table, series_median(sizes), "bytes");
    table_add_bool(table, first->is_baseline);
    table_add_text(table, first->selection);
    table_add_text(table, first->tracing);
    if (first->selection)
        table_show_as(table, "selection of %s", first->selection);
}

Table *experiment_builds_table(const GPtrArray *runs)
{
    bool has_baseline = false;
    for (size_t i = 0; i < runs->len; i++)
        has_baseline |= ((const TraceRun *)runs->pdata[i])->is_baseline;
    Table *table = table_new((const Column[]){
        {"type", "Type"},
        {"range", "Range"},
        {"program", "Program"},
        {"runs", "Runs"},
        {"failed", "Failed"},
        {"plain_seconds", "Plain"},
        {"traced_seconds", "Traced"},
        {"overhead_percent", "Overhead"},
        {"trace_bytes", "Trace"},
        {"is_baseline", has_baseline ? "Baseline" : NULL},
        {"selection"},
        {"tracing", "Tracing"},
        {0},
    });
    g_autoptr(GPtrArray) groups = group_by_build_and_tracing(runs);
    for (size_t i = 0; i < groups->len; i++)
        add_build_row(table, groups->pdata[i]);
    return table;
}

TraceRun *experiment_latest_trace(const GPtrArray *runs)
{
    TraceRun *latest = NULL;
    for (size_t i = 0; i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        if (!run->failure && run->tracing && (!run->is_baseline || !latest || latest->is_baseline))
            latest = run;
    }
    return latest;
}

static GPtrArray *latest_traces(const GPtrArray *runs)
{
    const TraceRun *latest = experiment_latest_trace(runs);
    GPtrArray *traces = g_ptr_array_new();
    for (size_t i = 0; latest && i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        if (!run->failure && are_of_one_row(run, latest))
            g_ptr_array_add(traces, run);
    }
    return traces;
}

DEFINE_DESCENDING(compare_self_times, CallFigures, self)

/* Of CallFigures, summed over the runs. */
static GArray *hottest_functions(const GPtrArray *runs, size_t limit)
{
    g_autoptr(GPtrArray) names = runs_function_names(runs);
    GArray *sums = g_array_new(FALSE, FALSE, sizeof(CallFigures));
    for (size_t i = 0; i < names->len; i++) {
        CallFigures sum = {.name = names->pdata[i]};
        for (size_t j = 0; j < runs->len; j++) {
            const CallFigures *figures = trace_run_function(runs->pdata[j], sum.name);
            if (figures)
                call_figures_add(&sum, figures);
        }
        g_array_append_val(sums, sum);
    }
    g_array_sort(sums, compare_self_times);
    return g_array_set_size(sums, limit ? MIN(limit, sums->len) : sums->len);
}

Table *experiment_functions_table(const GPtrArray *runs, size_t limit)
{
    Table *table = table_new((const Column[]){
        {"self", "Self"},
        {"total", "Total"},
        {"calls", "Calls"},
        {"self_min", "Self min"},
        {"self_max", "Self max"},
        {"name", "Function"},
        {0},
    });
    g_autoptr(GPtrArray) traced = latest_traces(runs);
    g_autoptr(GArray) sums = hottest_functions(traced, limit);
    for (size_t i = 0; i < sums->len; i++) {
        const CallFigures *sum = &g_array_index(sums, CallFigures, i);
        add_quantity(table, (double)sum->self / traced->len, "nanoseconds");
        add_quantity(table, (double)sum->total / traced->len, "nanoseconds");
        table_add_number(table, (double)sum->calls / traced->len);
        table_show_as(table, "%s", count_text((sum->calls + traced->len - 1) / traced->len).text);
        add_quantity(table, (double)sum->self_min, "nanoseconds");
        add_quantity(table, (double)sum->self_max, "nanoseconds");
        table_add_text(table, sum->name);
    }
    return table;
}

Table *experiment_inputs_table(const GPtrArray *runs, size_t limit)
{
    static const Column columns[] = {
        {"self", "Self"},
        {"total", "Total"},
        {"calls", "Calls"},
        {"plain_seconds", "Plain run"},
        {"name", "Function"},
        {"input", "Input"},
        {0},
    };
    g_autoptr(GPtrArray) traced = latest_traces(runs);
    g_autoptr(GPtrArray) inputs = runs_by_input(traced);
    g_autoptr(GArray) sums = hottest_functions(traced, limit);
    g_autoptr(GArray) parameters = parameter_columns(traced);
    Table *table = new_table_with_parameters(columns, parameters);
    for (size_t i = 0; i < sums->len; i++) {
        const char *name = g_array_index(sums, CallFigures, i).name;
        for (size_t j = 0; j < inputs->len; j++) {
            const GPtrArray *input = inputs->pdata[j];
            add_quantity(table, runs_figure(input, name, FIGURE_SELF), "nanoseconds");
            add_quantity(table, runs_figure(input, name, FIGURE_TOTAL), "nanoseconds");
            add_quantity(table, runs_figure(input, name, FIGURE_CALLS), "count");
            table_add_seconds(table, runs_time(input, TIME_PLAIN, 0.5));
            table_add_text(table, name);
            table_add_text(table, first_run(input)->input);
            add_parameters(table, parameters, first_run(input));
        }
    }
    return table;
}

Table *experiment_model_table(const Selection *selection)
{
    Table *table = table_new((const Column[]){
        {"measured_seconds", "Measured"},
        {"predicted_seconds", "Predicted"},
        {"error_percent", "Error"},
        {"input", "Input"},
        {0},
    });
    for (size_t i = 0; i < selection->points->len; i++) {
        const ModelPoint *point = &g_array_index(selection->points, ModelPoint, i);
        table_add_seconds(table, point->measured_seconds);
        table_add_seconds(table, point->predicted_seconds);
        table_add_percent(table, 100 * (point->predicted_seconds / point->measured_seconds - 1));
        table_add_text(table, point->input);
    }
    return table;
}

static Table *failures_table(const GPtrArray *builds)
{
    Table *table = table_new((const Column[]){{"id"}, {"build"}, {"input"}, {"failure"}, {0}});
    for (size_t build = 0; build < builds->len; build++) {
        const GPtrArray *runs = builds->pdata[build];
        for (size_t i = 0; i < runs->len; i++) {
            const TraceRun *run = runs->pdata[i];
            if (!run->failure)
                continue;
            table_add_id(table, run->id);
            table_add_uint(table, build);
            table_add_text(table, run->input);
            table_add_text(table, run->failure);
        }
    }
    return table;
}

static size_t latest_build(const GPtrArray *builds, const GPtrArray *runs)
{
    const TraceRun *latest = experiment_latest_trace(runs);
    size_t build = builds->len - 1;
    while (latest && !are_of_one_row(first_run(builds->pdata[build]), latest))
        build--;
    return build;
}

static void write_functions(const GPtrArray *runs, size_t limit, Json *json)
{
    g_autoptr(Table) functions = experiment_functions_table(runs, limit);
    g_autoptr(Table) inputs = experiment_inputs_table(runs, limit);
    g_autoptr(GPtrArray) traced = latest_traces(runs);
    g_autoptr(GPtrArray) names = runs_function_names(traced);
    table_write_json(functions, json, "functions");
    table_write_json(inputs, json, "inputs");
    json_uint(json, "left_out", names->len - table_row_count(functions));
}

bool experiment_write_json(const GPtrArray *runs, const Selection *selection, size_t build,
                           size_t limit, Json *json, GError **error)
{
    g_autoptr(GPtrArray) groups = group_by_build_and_tracing(runs);
    if (build == LATEST_BUILD)
        build = latest_build(groups, runs);
    if (build >= groups->len)
        return fail(error, ERROR_NOT_FOUND, "the experiment has no build %zu", build);
    g_autoptr(Table) builds = experiment_builds_table(runs);
    g_autoptr(Table) failures = failures_table(groups);
    json_begin_object(json, NULL);
    table_write_json(builds, json, "builds");
    table_write_json(failures, json, "failures");
    json_uint(json, "build", build);
    write_functions(groups->pdata[build], limit, json);
    if (selection)
        selection_write_json(selection, json, "selection");
    else
        json_null(json, "selection");
    json_end_object(json);
    return true;
}
