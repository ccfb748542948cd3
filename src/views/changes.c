#include "views/changes.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/quantity.h"
#include "views/short_paths.h"

#include <math.h>

static const char *const VERDICT_NAMES[] = {"noise", "grew", "shrank", "untested"};

Table *changes_table_new(GroupBy by, bool for_people)
{
    static const Column for_programs[] = {
        {"name"},
        {"binary"},
        {"event"},
        {"before"},
        {"after"},
        {"delta"},
        {"before_percent"},
        {"after_percent"},
        {"before_samples"},
        {"after_samples"},
        {"compared"},
        {"p_value"},
        {"verdict"},
        {"change_percent"},
        {"before_seconds"},
        {"after_seconds"},
        {0},
    };
    const char *name = by == GROUP_BY_FUNCTION ? "Function"
                       : by == GROUP_BY_BINARY ? "Binary"
                                               : "Thread";
    const Column columns[] = {
        {"verdict", "Verdict"},
        {"before", "Before"},
        {"after", "After"},
        {"change", "Change"},
        {"before_percent", "Before %"},
        {"after_percent", "After %"},
        {"binary", by == GROUP_BY_FUNCTION ? "Binary" : NULL},
        {"name", name},
        {0},
    };
    return table_new(for_people ? columns : for_programs);
}

static int64_t difference(uint64_t before, uint64_t after)
{
    return after >= before ? (int64_t)MIN(after - before, INT64_MAX)
                           : -(int64_t)MIN(before - after, INT64_MAX);
}

static void add_data_row(Table *table, const Diff *diff, const Change *change)
{
    const Group *group = grouping_group(diff->grouping, change->group);
    table_add_text(table, group->name);
    table_add_text(table, group->binary);
    table_add_text(table, diff->metric.name);
    table_add_uint(table, change->before.value);
    table_add_uint(table, change->after.value);
    table_add_int(table, difference(change->before.value, change->after.value));
    table_add_number(table, percent_of(change->before.value, diff->before.value));
    table_add_number(table, percent_of(change->after.value, diff->after.value));
    if (diff->metric.without_count) {
        table_add_null(table);
        table_add_null(table);
    } else {
        table_add_uint(table, change->before.count);
        table_add_uint(table, change->after.count);
    }
    table_add_text(table, diff_compare_name(diff->compared));
    table_add_number(table, change->p_value);
    table_add_text(table, VERDICT_NAMES[change->verdict]);
    table_add_number(table, diff_change_percent(change));
    table_add_number(table, diff->compared == COMPARE_RATES ? diff->before_seconds : NAN);
    table_add_number(table, diff->compared == COMPARE_RATES ? diff->after_seconds : NAN);
}

/* An amount; or, where rates are compared, what it comes to in each of `seconds`. */
static char *spell_amount(const Diff *diff, uint64_t value, double seconds)
{
    enum { LEAST_WITHOUT_DECIMALS = 100 };
    const char *unit = diff->metric.unit;
    if (diff->compared != COMPARE_RATES)
        return g_strdup(quantity_text(value, unit).text);
    double rate = fmin((double)value / seconds, (double)INT64_MAX);
    if (rate < LEAST_WITHOUT_DECIMALS && g_str_equal(unit, "count"))
        return g_strdup_printf("%.3g/s", rate);
    return g_strconcat(quantity_text((uint64_t)round(rate), unit).text, "/s", NULL);
}

static void add_amount(Table *table, const Diff *diff, uint64_t value, double seconds)
{
    g_autofree char *text = spell_amount(diff, value, seconds);
    table_add_uint(table, value);
    table_show_as(table, "%s", text);
}

static void add_percent(Table *table, uint64_t part, uint64_t whole)
{
    table_add_number(table, percent_of(part, whole));
    table_show_as(table, "%.2f", percent_of(part, whole));
}

static void add_people_row(Table *table, const Diff *diff, const Change *change,
                           const ShortPaths *paths)
{
    const Group *group = grouping_group(diff->grouping, change->group);
    table_add_text(table, VERDICT_NAMES[change->verdict]);
    add_amount(table, diff, change->before.value, diff->before_seconds);
    add_amount(table, diff, change->after.value, diff->after_seconds);
    double percent = diff_change_percent(change);
    table_add_number(table, change->excess);
    if (isnan(percent))
        table_show_as(table, "%s", change->after.value ? "new" : "gone");
    else
        table_show_as(table, "%+.1f%%", percent);
    add_percent(table, change->before.value, diff->before.value);
    add_percent(table, change->after.value, diff->after.value);
    table_add_text(table, short_path(paths, group->binary));
    table_add_text(table, group->name);
}

size_t changes_add_rows(Table *table, const Diff *diff, const RowChoice *choice)
{
    g_autoptr(ShortPaths) paths = short_paths_of(diff->grouping);
    size_t found = 0;
    for (size_t i = 0; i < diff->changes->len; i++) {
        const Change *change = &g_array_index(diff->changes, Change, i);
        const char *name = grouping_group(diff->grouping, change->group)->name;
        if (choice->search && !strcasestr(name, choice->search))
            continue;
        if (++found > choice->limit && choice->limit)
            continue;
        if (choice->for_people)
            add_people_row(table, diff, change, paths);
        else
            add_data_row(table, diff, change);
    }
    return choice->limit ? found - MIN(found, choice->limit) : 0;
}

static QuantityText seconds_text(double seconds)
{
    return quantity_text((uint64_t)(seconds * NS_PER_SECOND), "nanoseconds");
}

static void describe_whole(GString *text, const Diff *diff)
{
    g_autofree char *before = spell_amount(diff, diff->before.value, diff->before_seconds);
    g_autofree char *after = spell_amount(diff, diff->after.value, diff->after_seconds);
    text_append_printable(text, diff->metric.name);
    g_string_append_printf(text, ": %s before, %s after", before, after);
    bool of_rates = diff->compared == COMPARE_RATES;
    double scale = of_rates ? diff->before_seconds / diff->after_seconds : 1;
    if (diff->before.value > 0)
        g_string_append_printf(text, " (%+.1f%%)",
                               scale * percent_of(diff->after.value, diff->before.value) - 100);
    if (of_rates)
        g_string_append_printf(text, ", in %s and %s recorded",
                               seconds_text(diff->before_seconds).text,
                               seconds_text(diff->after_seconds).text);
}

char *changes_describe(const Diff *diff)
{
    static const char *const compared[] = {
        [COMPARE_AMOUNTS] = "amounts",
        [COMPARE_SHARES] = "shares of the whole",
        [COMPARE_RATES] = "amounts for each recorded second",
    };
    GString *text = g_string_new(NULL);
    describe_whole(text, diff);
    g_string_append_printf(text, ".\nComparing %s: ", compared[diff->compared]);
    if (diff->metric.without_count)
        g_string_append(text, "without sample counts, noise cannot be told from change.");
    else
        g_string_append_printf(text, "%s of %s changed by more than sampling noise.",
                               diff->real_changes ? count_text(diff->real_changes).text : "none",
                               count_text(diff->changes->len).text);
    return g_string_free(text, FALSE);
}
