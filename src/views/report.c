#include "views/report.h"

#include "base/order.h"
#include "profile/caller_totals.h"
#include "profile/quantity.h"
#include "views/report_calls.h"
#include "views/short_paths.h"

static const char *const BY_NAMES[] = {"function", "binary", "line", "thread", "event"};
static const char *const BY_HEADINGS[] = {"Function", "Binary", "Line", "Thread", "Event"};

bool report_parse_by(const char *name, GroupBy *by, GError **error)
{
    for (*by = 0; *by < G_N_ELEMENTS(BY_NAMES); (*by)++) {
        if (!name || g_ascii_strcasecmp(name, BY_NAMES[*by]) == 0)
            return true;
    }
    return fail(error, ERROR_USAGE,
                "--by takes function, binary, line, thread or event, and in 'report' state or "
                "time; not '%s'",
                name);
}

static int compare_rows(const void *left_row, const void *right_row, void *data)
{
    const Report *report = data;
    const Total *left = left_row;
    const Total *right = right_row;
    int by_self = larger_first(left->self.value, right->self.value);
    int by_total = larger_first(left->total.value, right->total.value);
    if (by_total && (report->options.sorts_by_total || !by_self))
        return by_total;
    if (by_self)
        return by_self;
    const Group *left_group = grouping_group(report->grouping, left->group);
    const Group *right_group = grouping_group(report->grouping, right->group);
    int by_name = strcmp(left_group->name, right_group->name);
    int by_group = by_name ? by_name : g_strcmp0(left_group->binary, right_group->binary);
    return by_group ? by_group : compare_u32(&left->metric, &right->metric);
}

static bool has_stacks(const Report *report)
{
    for (size_t i = 0; i < report->rows->len; i++) {
        const Total *row = &g_array_index(report->rows, Total, i);
        if (row->total.value != row->self.value)
            return true;
    }
    return false;
}

static void finish_rows(Report *report)
{
    if (profile_find_metric(report->profile, CALLS_METRIC) != ID_NONE)
        report->calls = report_match_calls(report->grouping, report->rows);
    report->has_stacks = has_stacks(report);
    g_array_sort_with_data(report->rows, compare_rows, report);
}

static Report *report_start(const Profile *profile, const ReportOptions *options)
{
    Report *report = g_new0(Report, 1);
    report->profile = profile;
    report->options = *options;
    report->grouping = report->own_grouping = grouping_new(profile, &options->grouping);
    report->wholes = totals_of_metrics(profile);
    return report;
}

static void add_neighbours(Report *report, const FunctionMatch *match, Neighbours which)
{
    report->rows = totals_of_neighbours(match->grouping, match->samples, match->is_chosen, which);
    report->options.sorts_by_total = true;
    report->binary_count = match->binary_count;
}

Report *report_new(const Profile *profile, const ReportOptions *options, GError **error)
{
    g_autoptr(Report) report = report_start(profile, options);
    if (options->neighbours_of) {
        g_autoptr(FunctionIndex) index = function_index_new(report->grouping);
        g_autoptr(FunctionMatch) match =
            function_index_find(index, options->neighbours_of, options->neighbours_in, error);
        if (!match)
            return NULL;
        add_neighbours(report, match, options->neighbours);
    } else {
        report->rows = totals_of_groups(report->grouping);
        caller_totals_complete(report->grouping, report->rows);
    }
    finish_rows(report);
    return g_steal_pointer(&report);
}

static Report *report_start_with_match(const FunctionMatch *match)
{
    Report *report = g_new0(Report, 1);
    report->profile = match->grouping->profile;
    report->options.grouping = match->grouping->options;
    report->grouping = match->grouping;
    report->wholes = g_memdup2(match->wholes, (report->profile->metrics->len + 1) * sizeof(Amount));
    return report;
}

Report *report_of_function(const FunctionMatch *match)
{
    Report *report = report_start_with_match(match);
    g_autoptr(GArray) totals = totals_of_samples(match->grouping, match->samples);
    report->rows = g_array_new(FALSE, FALSE, sizeof(Total));
    for (size_t i = 0; i < totals->len; i++) {
        const Total *total = &g_array_index(totals, Total, i);
        if (match->is_chosen[total->group])
            g_array_append_vals(report->rows, total, 1);
    }
    finish_rows(report);
    return report;
}

Report *report_of_neighbours(const FunctionMatch *match, Neighbours which)
{
    Report *report = report_start_with_match(match);
    add_neighbours(report, match, which);
    finish_rows(report);
    return report;
}

Report *report_from_summary(const Summary *summary, const ReportOptions *options)
{
    Report *report = report_start(summary->profile, options);
    report->rows = summary_totals(summary, report->grouping);
    finish_rows(report);
    return report;
}

void report_free(Report *report)
{
    g_clear_pointer(&report->own_grouping, grouping_free);
    g_clear_pointer(&report->rows, g_array_unref);
    g_free(report->wholes);
    g_free(report->calls);
    g_free(report);
}

char *report_describe_metric(const Metric *metric, const Amount *whole)
{
    QuantityText value = quantity_text(whole->value, metric->unit);
    if (metric->without_count)
        return g_strdup_printf("%s: %s", metric->name, value.text);
    if (whole->count == whole->value)
        return g_strdup_printf("%s: %s samples", metric->name, count_text(whole->count).text);
    return g_strdup_printf("%s: %s in %s sample%s", metric->name, value.text,
                           count_text(whole->count).text, whole->count == 1 ? "" : "s");
}

static void add_count(Table *table, const Metric *metric, uint64_t count)
{
    if (metric->without_count)
        table_add_null(table);
    else
        table_add_uint(table, count);
}

static void add_id(Table *table, uint32_t id)
{
    if (id)
        table_add_uint(table, id);
    else
        table_add_null(table);
}

/* The columns calls, self_min and self_max. */
static void add_calls(Table *table, const Report *report, const Total *row)
{
    const Metric *metric = profile_metric(report->profile, row->metric);
    bool is_traced = report->calls && g_str_equal(metric->name, CALLS_METRIC);
    const CallFigures *figures = is_traced ? &report->calls[row->group] : NULL;
    if (is_traced) {
        table_add_uint(table, row->self.count);
        table_show_as(table, "%s", count_text(row->self.count).text);
    } else {
        table_add_null(table);
    }
    if (figures && figures->calls) {
        table_add_uint(table, figures->self_min);
        table_show_as(table, "%s", quantity_text(figures->self_min, metric->unit).text);
        table_add_uint(table, figures->self_max);
        table_show_as(table, "%s", quantity_text(figures->self_max, metric->unit).text);
    } else {
        table_add_null(table);
        table_add_null(table);
    }
}

static Table *new_data_table(const Report *report)
{
    enum { COMMON_COLUMNS = 8, MOST_EXTRA_COLUMNS = 3 };
    static const Column of_lines[MOST_EXTRA_COLUMNS] = {{"function"}, {"file"}, {"line"}};
    static const Column of_threads[MOST_EXTRA_COLUMNS] = {{"command"}, {"pid"}, {"tid"}};
    static const Column of_traces[MOST_EXTRA_COLUMNS] = {{"calls"}, {"self_min"}, {"self_max"}};
    Column columns[COMMON_COLUMNS + 2 * MOST_EXTRA_COLUMNS + 1] = {
        {"name"}, {"binary"}, {"event"},        {"samples"},
        {"self"}, {"total"},  {"self_percent"}, {"total_percent"},
    };
    if (report->options.grouping.by == GROUP_BY_LINE)
        memcpy(columns + COMMON_COLUMNS, of_lines, sizeof of_lines);
    if (report->options.grouping.by == GROUP_BY_THREAD)
        memcpy(columns + COMMON_COLUMNS, of_threads, sizeof of_threads);
    if (report->calls)
        memcpy(columns + COMMON_COLUMNS + (columns[COMMON_COLUMNS].key ? MOST_EXTRA_COLUMNS : 0),
               of_traces, sizeof of_traces);
    return table_new(columns);
}

static void add_data_row(Table *table, const Report *report, const Total *row)
{
    GroupBy by = report->options.grouping.by;
    const Group *group = grouping_group(report->grouping, row->group);
    const Metric *metric = profile_metric(report->profile, row->metric);
    table_add_text(table, by == GROUP_BY_EVENT ? metric->name : group->name);
    table_add_text(table, group->binary);
    table_add_text(table, metric->name);
    add_count(table, metric, row->self.count);
    table_add_uint(table, row->self.value);
    table_add_uint(table, row->total.value);
    table_add_number(table, percent_of(row->self.value, report->wholes[row->metric].value));
    table_add_number(table, percent_of(row->total.value, report->wholes[row->metric].value));
    if (by == GROUP_BY_LINE) {
        table_add_text(table, group->frame.function);
        table_add_text(table, group->frame.file);
        add_id(table, group->frame.line);
    } else if (by == GROUP_BY_THREAD) {
        table_add_text(table, group->labels.command);
        add_id(table, group->labels.pid);
        add_id(table, group->labels.tid);
    }
    if (report->calls)
        add_calls(table, report, row);
}

/* Names come last, because they can be of any length. */
static Table *new_people_table(const Report *report, const RowChoice *choice)
{
    GroupBy by = report->options.grouping.by;
    bool is_in_binary = by == GROUP_BY_FUNCTION || by == GROUP_BY_LINE;
    bool has_counts = choice->metric == ID_NONE ||
                      !profile_metric(report->profile, choice->metric)->without_count;
    return table_new((const Column[]){
        {"self_percent", by == GROUP_BY_EVENT ? NULL : "Self %"},
        {"self", by == GROUP_BY_EVENT ? "Total" : "Self"},
        {"total_percent", report->has_stacks ? "Total %" : NULL},
        {"total", report->has_stacks ? "Total" : NULL},
        {"samples", has_counts ? "Samples" : NULL},
        {"calls", report->calls ? "Calls" : NULL},
        {"self_min", report->calls && by == GROUP_BY_FUNCTION ? "Self min" : NULL},
        {"self_max", report->calls && by == GROUP_BY_FUNCTION ? "Self max" : NULL},
        {"binary", is_in_binary ? "Binary" : NULL},
        {"name", BY_HEADINGS[by]},
        {"function", by == GROUP_BY_LINE ? "Function" : NULL},
        {0},
    });
}

static void add_share(Table *table, const Report *report, MetricId metric, uint64_t value)
{
    double percent = percent_of(value, report->wholes[metric].value);
    table_add_number(table, percent);
    table_show_as(table, "%.2f", percent);
    table_add_uint(table, value);
    table_show_as(table, "%s",
                  quantity_text(value, profile_metric(report->profile, metric)->unit).text);
}

static void add_people_row(Table *table, const Report *report, const Total *row,
                           const ShortPaths *paths)
{
    GroupBy by = report->options.grouping.by;
    const Group *group = grouping_group(report->grouping, row->group);
    const Metric *metric = profile_metric(report->profile, row->metric);
    add_share(table, report, row->metric, row->self.value);
    add_share(table, report, row->metric, row->total.value);
    add_count(table, metric, row->self.count);
    if (!metric->without_count)
        table_show_as(table, "%s", count_text(row->self.count).text);
    add_calls(table, report, row);
    table_add_text(table, short_path(paths, group->binary));
    table_add_text(table, by == GROUP_BY_EVENT ? metric->name : group->name);
    if (by == GROUP_BY_LINE && group->frame.file && group->frame.line)
        table_show_as(table, "%s:%u", short_path(paths, group->frame.file), group->frame.line);
    table_add_text(table, group->frame.function);
}

Table *report_table(const Report *report, const RowChoice *choice, size_t *left_out)
{
    Table *table = choice->for_people ? new_people_table(report, choice) : new_data_table(report);
    g_autoptr(ShortPaths) paths = choice->for_people ? short_paths_of(report->grouping) : NULL;
    size_t matches = 0;
    for (size_t i = 0; i < report->rows->len; i++) {
        const Total *row = &g_array_index(report->rows, Total, i);
        if (choice->metric != ID_NONE && row->metric != choice->metric)
            continue;
        if (choice->search &&
            !strcasestr(grouping_group(report->grouping, row->group)->name, choice->search))
            continue;
        if (matches++ >= choice->limit && choice->limit)
            continue;
        if (choice->for_people)
            add_people_row(table, report, row, paths);
        else
            add_data_row(table, report, row);
    }
    if (left_out)
        *left_out = matches - table_row_count(table);
    return table;
}
