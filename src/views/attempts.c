#include "views/attempts.h"

#include "profile/quantity.h"
#include "views/cells.h"

#include <math.h>

#define SPEEDUP_COLUMNS                                      \
    {"speedup", "Speedup"}, {"speedup_low", "95% interval"}, \
    {                                                        \
        "speedup_high"                                       \
    }

/* Three cells. People see the interval in the second. */
static void add_speedup(Table *table, const Attempt *attempt)
{
    double speedup = attempt->speedup;
    double low = attempt->speedup_low;
    double high = attempt->speedup_high;
    table_add_number(table, speedup);
    if (isfinite(speedup))
        table_show_as(table, "%+.1f%%", speedup * 100);
    table_add_number(table, low);
    if (isfinite(low))
        table_show_as(table, "%+.1f%% to %+.1f%%", low * 100, high * 100);
    table_add_number(table, high);
}

static void add_check_and_set(Table *table, const Attempt *attempt)
{
    bool is_unchecked = attempt->candidate_hash && attempt_was_never_checked(attempt);
    table_add_text(table, is_unchecked ? CHECK_STATE_UNCHECKED : attempt->check_state);
    table_add_text(table, attempt->set_key);
}

static Table *results_table_new(void)
{
    static const Column columns[] = {
        {"binary", "Binary"},
        {"verdict", "Verdict"},
        SPEEDUP_COLUMNS,
        {"profile", "Profile"},
        {"output"},
        {"deployed"},
        {"attempt_id"},
        {"reason", "Reason"},
        {"check"},
        {"set"},
        {0},
    };
    return table_new(columns);
}

static void results_table_add(Table *table, const Attempt *attempt, const char *output,
                              bool deployed)
{
    table_add_text(table, attempt->path);
    table_add_text(table, attempt->verdict);
    add_speedup(table, attempt);
    table_add_text(table, attempt->profile_source);
    table_add_text(table, output);
    table_add_bool(table, deployed);
    table_add_id(table, attempt->id);
    table_add_text(table, attempt->reason);
    add_check_and_set(table, attempt);
}

static void add_attempt(Table *table, const Attempt *attempt)
{
    table_add_int(table, attempt->id);
    table_add_time(table, attempt->time_ns);
    table_add_text(table, attempt->host);
    table_add_text(table, attempt->path);
    table_add_text(table, attempt->verdict);
    add_speedup(table, attempt);
    table_add_text(table, attempt->timing);
    table_add_text(table, attempt->profile_source);
    table_add_id(table, attempt->profile_id);
    table_add_text(table, attempt->reason);
    table_add_text(table, attempt->original_hash);
    table_add_text(table, attempt->original_build_id);
    table_add_text(table, attempt->candidate_hash);
    table_add_text(table, attempt->candidate_build_id);
    table_add_text(table, attempt->bolt_version);
    table_add_text(table, attempt->bolt_flags);
    add_check_and_set(table, attempt);
}

Table *attempts_table(const Attempt *const *attempts, size_t count)
{
    static const Column columns[] = {
        {"id", "Id"},
        {"time", "Time"},
        {"host"},
        {"binary", "Binary"},
        {"verdict", "Verdict"},
        SPEEDUP_COLUMNS,
        {"timing"},
        {"profile", "Profile"},
        {"profile_id"},
        {"reason", "Reason"},
        {"original_hash"},
        {"original_build_id"},
        {"candidate_hash"},
        {"candidate_build_id"},
        {"bolt_version"},
        {"bolt_flags"},
        {"check"},
        {"set"},
        {0},
    };
    Table *table = table_new(columns);
    for (size_t i = 0; i < count; i++)
        add_attempt(table, attempts[i]);
    return table;
}

Table *attempt_pairs_table(const Attempt *attempt)
{
    Table *table = table_new((Column[]){
        {"original_seconds", "Original (s)"}, {"candidate_seconds", "Candidate (s)"}, {0}});
    for (size_t i = 0; i < attempt->pair_count; i++) {
        table_add_number(table, attempt->pairs[i].original);
        table_show_as(table, "%#.6g", attempt->pairs[i].original);
        table_add_number(table, attempt->pairs[i].candidate);
        table_show_as(table, "%#.6g", attempt->pairs[i].candidate);
    }
    return table;
}

static void add_figure(Table *table, double value, const char *unit)
{
    table_add_number(table, value);
    const char *space = *unit && *unit != '/' ? " " : "";
    bool is_count = value >= 0 && value < (double)INT64_MAX;
    if (is_count && g_str_equal(unit, "bytes"))
        table_show_as(table, "%s", quantity_text((uint64_t)value, unit).text);
    else if (is_count && value >= 1000)
        table_show_as(table, "%s%s%s", count_text((uint64_t)round(value)).text, space, unit);
    else
        table_show_as(table, "%.4g%s%s", value, space, unit);
}

Table *attempt_figures_table(const Attempt *attempt)
{
    static const Column columns[] = {
        {"figure", "Figure"}, {"unit"}, {"original", "Original"}, {"candidate", "Candidate"},
        {"change", "Change"}, {0},
    };
    Table *table = table_new(columns);
    g_autoptr(GArray) figures = attempt_figures(attempt);
    for (size_t i = 0; i < figures->len; i++) {
        const AttemptFigure *figure = &g_array_index(figures, AttemptFigure, i);
        double change = figure->original > 0 ? figure->candidate / figure->original - 1 : NAN;
        table_add_text(table, figure->name);
        table_add_text(table, figure->unit);
        add_figure(table, figure->original, figure->unit);
        add_figure(table, figure->candidate, figure->unit);
        table_add_number(table, change);
        if (isfinite(change))
            table_show_as(table, "%+.1f%%", change * 100);
    }
    return table;
}

static void write_results_json(const Table *results, const ResultRow *rows, GString *out)
{
    g_autoptr(Json) json = json_new(out);
    json_begin_object(json, NULL);
    json_begin_array(json, "results");
    for (size_t i = 0; i < table_row_count(results); i++) {
        g_autoptr(Table) figures = attempt_figures_table(rows[i].attempt);
        json_begin_object(json, NULL);
        table_write_json_members(results, i, json);
        table_write_json(figures, json, "figures");
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    g_string_append_c(out, '\n');
}

/* The members of a set have the same figures. */
static const Attempt *choose_shown_figures(const ResultRow *rows, size_t count)
{
    const Attempt *shown = NULL;
    for (size_t i = 0; i < count; i++) {
        const Attempt *attempt = rows[i].attempt;
        if (attempt->figures && (!shown || g_str_equal(attempt->verdict, "accepted")))
            shown = attempt;
    }
    return shown;
}

char *results_render(const ResultRow *rows, size_t count, TableFormat format)
{
    g_autoptr(Table) results = results_table_new();
    for (size_t i = 0; i < count; i++)
        results_table_add(results, rows[i].attempt, rows[i].output, rows[i].deployed);
    GString *out = g_string_new(NULL);
    if (format == FORMAT_JSON)
        write_results_json(results, rows, out);
    else
        table_render(results, format, NULL, out);
    const Attempt *shown = choose_shown_figures(rows, count);
    if (format == FORMAT_TABLE && shown) {
        g_autoptr(Table) figures = attempt_figures_table(shown);
        g_string_append_c(out, '\n');
        table_render(figures, format, NULL, out);
    }
    return g_string_free(out, FALSE);
}

void attempt_write_json(const Attempt *attempt, Json *json)
{
    g_autoptr(Table) summary = attempts_table(&attempt, 1);
    g_autoptr(Table) pairs = attempt_pairs_table(attempt);
    g_autoptr(Table) figures = attempt_figures_table(attempt);
    json_begin_object(json, NULL);
    table_write_json_members(summary, 0, json);
    table_write_json(figures, json, "figures");
    table_write_json(pairs, json, "pairs");
    json_string(json, "moved", attempt->moved);
    json_string(json, "test_output", attempt->test_output);
    json_string(json, "dyno_stats", attempt->dyno_stats);
    json_string(json, "bolt_log", attempt->bolt_log);
    json_end_object(json);
}
