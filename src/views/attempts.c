#include "views/attempts.h"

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

Table *results_table_new(void)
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
        {0},
    };
    return table_new(columns);
}

void results_table_add(Table *table, const Attempt *attempt, const char *output, bool deployed)
{
    table_add_text(table, attempt->path);
    table_add_text(table, attempt->verdict);
    add_speedup(table, attempt);
    table_add_text(table, attempt->profile_source);
    table_add_text(table, output);
    table_add_bool(table, deployed);
    table_add_id(table, attempt->id);
    table_add_text(table, attempt->reason);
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
        table_show_as(table, "%.6f", attempt->pairs[i].original);
        table_add_number(table, attempt->pairs[i].candidate);
        table_show_as(table, "%.6f", attempt->pairs[i].candidate);
    }
    return table;
}

void attempt_write_json(const Attempt *attempt, Json *json)
{
    g_autoptr(Table) summary = attempts_table(&attempt, 1);
    g_autoptr(Table) pairs = attempt_pairs_table(attempt);
    json_begin_object(json, NULL);
    table_write_json_members(summary, 0, json);
    table_write_json(pairs, json, "pairs");
    json_string(json, "test_output", attempt->test_output);
    json_string(json, "dyno_stats", attempt->dyno_stats);
    json_string(json, "bolt_log", attempt->bolt_log);
    json_end_object(json);
}
