#include "views/attempts.h"

#include "store/when.h"

#include <math.h>

#define SPEEDUP_COLUMNS                                      \
    {"speedup", "Speedup"}, {"speedup_low", "95% interval"}, \
    {                                                        \
        "speedup_high"                                       \
    }

void table_add_speedup(Table *table, double speedup, double low, double high)
{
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
        {"attempt"},
        {"reason", "Reason"},
        {0},
    };
    return table_new(columns);
}

void results_table_add(Table *table, const Attempt *attempt, const char *output, bool deployed)
{
    table_add_text(table, attempt->path);
    table_add_text(table, attempt->verdict);
    table_add_speedup(table, attempt->speedup, attempt->speedup_low, attempt->speedup_high);
    table_add_text(table, attempt->profile_source);
    table_add_text(table, output);
    table_add_bool(table, deployed);
    if (attempt->id > 0)
        table_add_int(table, attempt->id);
    else
        table_add_null(table);
    table_add_text(table, attempt->reason);
}

static void add_attempt(Table *table, const Attempt *attempt)
{
    g_autofree char *time = when_format_iso(attempt->time_ns);
    g_autofree char *local_time = when_format_local(attempt->time_ns);
    table_add_int(table, attempt->id);
    table_add_text(table, time);
    table_show_as(table, "%s", local_time);
    table_add_text(table, attempt->host);
    table_add_text(table, attempt->path);
    table_add_text(table, attempt->verdict);
    table_add_speedup(table, attempt->speedup, attempt->speedup_low, attempt->speedup_high);
    table_add_text(table, attempt->timing);
    table_add_text(table, attempt->profile_source);
    table_add_text(table, attempt->reason);
    table_add_text(table, attempt->original_hash);
    table_add_text(table, attempt->original_build_id);
    table_add_text(table, attempt->candidate_hash);
    table_add_text(table, attempt->candidate_build_id);
    table_add_text(table, attempt->bolt_version);
    table_add_text(table, attempt->bolt_flags);
}

Table *attempts_table(const GPtrArray *attempts)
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
    for (size_t i = 0; i < attempts->len; i++)
        add_attempt(table, attempts->pdata[i]);
    return table;
}

Table *attempt_pairs_table(const Attempt *attempt)
{
    Table *table =
        table_new((Column[]){{"original", "Original (s)"}, {"candidate", "Candidate (s)"}, {0}});
    for (size_t i = 0; i < attempt->pair_count; i++) {
        table_add_number(table, attempt->pairs[i].original);
        table_show_as(table, "%.6f", attempt->pairs[i].original);
        table_add_number(table, attempt->pairs[i].candidate);
        table_show_as(table, "%.6f", attempt->pairs[i].candidate);
    }
    return table;
}
