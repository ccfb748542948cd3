#include "views/trace_verdict.h"

#include "base/text.h"
#include "profile/quantity.h"
#include "trace/run/run_json.h"
#include "views/cells.h"

#include <math.h>

static const char *const VERDICTS[] = {
    [TRACE_UNCHANGED] = "unchanged",
    [TRACE_REGRESSED] = "regressed",
    [TRACE_IMPROVED] = "improved",
};

Table *selection_table(const Selection *selection)
{
    Table *table = table_new((const Column[]){
        {"spread_seconds", "Spread"},
        {"calls", "Calls"},
        {"overhead_percent", "Overhead"},
        {"seconds_per_call", "In the model"},
        {"name", "Function"},
        {"library"},
        {0},
    });
    for (size_t i = 0; i < selection->functions->len; i++) {
        const SelectedFunction *function =
            &g_array_index(selection->functions, SelectedFunction, i);
        table_add_seconds(table, function->spread_seconds);
        table_add_number(table, function->calls);
        table_show_as(table, "%s", count_text(llround(function->calls)).text);
        table_add_number(table, function->overhead_percent);
        table_show_as(table, "%.2f%%", function->overhead_percent);
        table_add_seconds(table, function->seconds_per_call ? function->seconds_per_call : NAN);
        table_add_text(table, function->name);
        table_add_text(table, function->library);
    }
    return table;
}

char *selection_summary(const Selection *selection)
{
    GString *out = g_string_new(NULL);
    g_string_append_printf(
        out,
        "Expected overhead: %.1f%% (budget %g%%), besides uftrace's start.\n"
        "The full trace cost %.0f%%, and took %.0f ms a run to start and end.\n"
        "The trace is %.0f times smaller.\n"
        "Model, on %u inputs that were each left out: R² %.3f, mean error %.1f%%",
        selection->overhead_percent, selection->budget_percent, selection->full_overhead_percent,
        1e3 * selection->startup_seconds, selection->size_ratio, selection->points->len,
        selection->r_squared, selection->error_percent);
    if (selection->size_parameter) {
        g_autofree char *name = text_printable(selection->size_parameter);
        g_string_append_printf(out, "; from %s alone: R² %.3f", name, selection->size_r_squared);
    }
    g_string_append(out, ".\n");
    return g_string_free(out, FALSE);
}

static void add_change(Table *table, double percent)
{
    table_add_number(table, percent);
    if (isfinite(percent))
        table_show_as(table, "%+.1f%%", percent);
}

Table *trace_comparison_table(const TraceComparison *comparison)
{
    Table *table = table_new((const Column[]){
        {"run_percent", "Of the run"},
        {"change_percent", "Its time"},
        {"calls_change_percent", "Its calls"},
        {"cliffs_delta", "Delta"},
        {"p_value", "p"},
        {"name", "Function"},
        {"after", "After"},
        {"before", "Before"},
        {0},
    });
    for (size_t i = 0; i < comparison->moved->len; i++) {
        const MovedFunction *function = &g_array_index(comparison->moved, MovedFunction, i);
        add_change(table, function->run_percent);
        add_change(table, function->change_percent);
        add_change(table, function->calls_change_percent);
        table_add_number(table, function->delta);
        table_show_as(table, "%+.2f", function->delta);
        table_add_number(table, function->p_value);
        table_show_as(table, "%.2g", function->p_value);
        table_add_text(table, function->name);
        table_add_text(table, function->after);
        table_add_text(table, function->before);
    }
    return table;
}

char *trace_comparison_summary(const TraceComparison *comparison)
{
    GString *out = g_string_new(NULL);
    g_string_append_printf(out,
                           "%s: %s (p = %.2g, Cliff's delta %+.2f).\n"
                           "Whole runs: %+.1f%% (%zu runs against %zu, on %zu %sinputs); ",
                           VERDICTS[comparison->verdict], comparison->reason, comparison->p_value,
                           comparison->delta, comparison->slowdown_percent, comparison->new_runs,
                           comparison->old_runs, comparison->inputs,
                           comparison->has_same_inputs ? "" : "new ");
    if (comparison->took_turns)
        g_string_append(out, "the builds took turns.\n");
    else
        g_string_append_printf(out, "the machine alone can move them by %.1f%%.\n",
                               comparison->noise_percent);
    out->str[0] = g_ascii_toupper(out->str[0]);
    if (isfinite(comparison->off_model_percent))
        g_string_append_printf(out, "Time against the model's: %+.1f%%.\n",
                               comparison->off_model_percent);
    if (isfinite(comparison->work_percent))
        g_string_append_printf(out, "Work, by the model's call counts: %+.1f%%.\n",
                               comparison->work_percent);
    return g_string_free(out, FALSE);
}

void trace_comparison_write_json(const TraceComparison *comparison, Json *json, const char *key)
{
    g_autoptr(Table) functions = trace_comparison_table(comparison);
    json_begin_object(json, key);
    json_string(json, "verdict", VERDICTS[comparison->verdict]);
    json_string(json, "reason", comparison->reason);
    json_double(json, "p_value", comparison->p_value);
    json_double(json, "cliffs_delta", comparison->delta);
    trace_build_write_json(&comparison->old_build, json, "baseline");
    trace_build_write_json(&comparison->new_build, json, "new");
    json_uint(json, "inputs", comparison->inputs);
    json_uint(json, "baseline_runs", comparison->old_runs);
    json_uint(json, "new_runs", comparison->new_runs);
    json_uint(json, "new_failures", comparison->new_failures);
    json_bool(json, "same_inputs", comparison->has_same_inputs);
    json_bool(json, "same_tracing", comparison->has_same_tracing);
    json_bool(json, "took_turns", comparison->took_turns);
    json_begin_object(json, "whole_run");
    json_double(json, "slowdown_percent", comparison->slowdown_percent);
    json_double(json, "p_slower", comparison->time_test.p_larger);
    json_double(json, "cliffs_delta", comparison->time_test.delta);
    json_double(json, "noise_percent", comparison->noise_percent);
    json_double(json, "work_percent", comparison->work_percent);
    json_double(json, "off_model_percent", comparison->off_model_percent);
    json_end_object(json);
    json_double(json, "moved_percent", comparison->moved_percent);
    table_write_json(functions, json, "functions");
    json_end_object(json);
}
