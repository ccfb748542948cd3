#include "views/live.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/merge.h"
#include "views/annotation_output.h"
#include "views/report.h"

enum { SHOWN_INTERVALS = 3, LINES_ABOVE_ROWS = 2 };

typedef struct {
    char *name; /* NULL for none */
    char *binary;
} Function;

struct LiveView {
    Symbolizer *symbolizer;
    GQueue intervals;
    Profile *recent; /* their sum */
    LivePage page;
    Function subject;     /* of the callers or the code */
    Function pointed;     /* under the cursor, as last shown */
    bool follows_pointed; /* the user has put the cursor there, so it stays as the rows move */
    size_t cursor;
};

static void set_function(Function *function, const char *name, const char *binary)
{
    g_free(function->name);
    g_free(function->binary);
    *function = (Function){g_strdup(name), g_strdup(binary)};
}

LiveView *live_view_new(Symbolizer *symbolizer)
{
    LiveView *view = g_new0(LiveView, 1);
    view->symbolizer = symbolizer;
    view->recent = profile_new();
    return view;
}

void live_view_free(LiveView *view)
{
    g_queue_clear_full(&view->intervals, (GDestroyNotify)profile_free);
    profile_free(view->recent);
    set_function(&view->subject, NULL, NULL);
    set_function(&view->pointed, NULL, NULL);
    g_free(view);
}

void live_view_add(LiveView *view, Profile *interval)
{
    g_queue_push_tail(&view->intervals, interval);
    if (view->intervals.length > SHOWN_INTERVALS)
        profile_free(g_queue_pop_head(&view->intervals));
    profile_free(view->recent);
    view->recent = profile_new();
    for (GList *link = view->intervals.head; link; link = link->next)
        profile_merge(view->recent, link->data, &(MergeOptions){.without_ids = true});
    view->follows_pointed = view->cursor > 0;
}

void live_view_move(LiveView *view, int rows)
{
    view->cursor = MAX((int64_t)view->cursor + rows, 0);
    view->follows_pointed = false;
}

void live_view_show(LiveView *view, LivePage page)
{
    bool needs_subject = page == LIVE_CALLERS || page == LIVE_CODE;
    if (needs_subject && view->page != LIVE_CODE) {
        if (view->page == LIVE_BINARIES || !view->pointed.name)
            return;
        set_function(&view->subject, view->pointed.name, view->pointed.binary);
    }
    view->page = page;
    view->cursor = 0;
    view->follows_pointed = false;
}

LivePage live_view_page(const LiveView *view)
{
    return view->page;
}

static void write_title(const LiveView *view, GString *out)
{
    const Profile *profile = view->recent;
    g_autofree Amount *wholes = totals_of_metrics(profile);
    g_autofree char *whole = report_describe_metric(profile_metric(profile, 0), wholes);
    g_string_append_printf(out, "%s, over the last %.1f s", whole,
                           (double)profile->duration_ns / NS_PER_SECOND);
    if (view->page == LIVE_CALLERS) {
        g_string_append(out, "; callers of ");
        text_append_printable(out, view->subject.name);
    }
    g_string_append_c(out, '\n');
}

static void write_lines(char **lines, size_t first, size_t most, GString *out)
{
    size_t end = MIN(g_strv_length(lines), first + most);
    for (size_t i = first; i < end; i++)
        g_string_append_printf(out, "%s\n", lines[i]);
}

static const Group *group_of_row(const Report *report, size_t row)
{
    return grouping_group(report->grouping, g_array_index(report->rows, Total, row).group);
}

static void place_cursor(LiveView *view, const Report *report)
{
    for (size_t row = 0; view->follows_pointed && row < report->rows->len; row++) {
        const Group *group = group_of_row(report, row);
        if (g_strcmp0(group->name, view->pointed.name) == 0 &&
            g_strcmp0(group->binary, view->pointed.binary) == 0)
            view->cursor = row;
    }
    view->cursor = MIN(view->cursor, report->rows->len - 1);
    const Group *pointed = group_of_row(report, view->cursor);
    set_function(&view->pointed, pointed->name, pointed->binary);
}

static size_t write_rows(LiveView *view, size_t room, GString *out)
{
    ReportOptions options = {
        .grouping.by = view->page == LIVE_BINARIES ? GROUP_BY_BINARY : GROUP_BY_FUNCTION,
        .neighbours_of = view->page == LIVE_CALLERS ? view->subject.name : NULL,
        .neighbours_in = view->page == LIVE_CALLERS ? view->subject.binary : NULL,
    };
    g_autoptr(Report) report = report_new(view->recent, &options, NULL);
    if (!report || report->rows->len == 0) {
        set_function(&view->pointed, NULL, NULL);
        g_string_append(out, view->page == LIVE_CALLERS ? "No callers.\n" : "No samples.\n");
        return SIZE_MAX;
    }
    place_cursor(view, report);
    size_t first = view->cursor < room ? 0 : view->cursor - room + 1;
    RowChoice choice = {.limit = first + room, .for_people = true};
    g_autoptr(Table) table = report_table(report, &choice, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    table_render(table, FORMAT_TABLE, NULL, text);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text->str), "\n", -1);
    write_lines(lines, 0, 1, out);
    write_lines(lines, 1 + first, room, out);
    return LINES_ABOVE_ROWS + view->cursor - first;
}

static void write_code(LiveView *view, size_t room, GString *out)
{
    AnnotateOptions options = {view->subject.name, view->subject.binary, view->symbolizer,
                               &(SourceOptions){0}, .limit = 1};
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) bodies = annotate(view->recent, &options, NULL, &error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (bodies && bodies->len > 0)
        annotation_write_text(bodies->pdata[0], &(AnnotationStyle){0}, text);
    else
        text_append_printable(text, error ? error->message : "No code.");
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text->str), "\n", -1);
    size_t count = g_strv_length(lines);
    view->cursor = MIN(view->cursor, count - MIN(count, room));
    write_lines(lines, view->cursor, room, out);
}

size_t live_view_write(LiveView *view, size_t height, GString *out)
{
    if (view->intervals.length == 0) {
        g_string_append(out, "Sampling...\n");
        return SIZE_MAX;
    }
    size_t room = MAX(height, LINES_ABOVE_ROWS + 1) - LINES_ABOVE_ROWS;
    write_title(view, out);
    if (view->page != LIVE_CODE)
        return write_rows(view, room, out);
    write_code(view, room + 1, out);
    return SIZE_MAX;
}
