#include "views/annotation_output.h"

#include "base/bulk_text.h"
#include "base/order.h"
#include "base/text.h"
#include "profile/quantity.h"

#include <inttypes.h>

enum { SHARE_WIDTH = 7, ADDRESS_WIDTH = 8, LONGEST_UNFOLDED = 200, CONTEXT = 4, HOTTEST_LINES = 5 };
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

typedef struct {
    const Annotation *annotation;
    const AnnotationStyle *style;
    GArray *metrics; /* of MetricId: those that the function has samples of */
    GString *out;
} Printer;

static const char *name_of(const Printer *printer, size_t column)
{
    MetricId id = g_array_index(printer->metrics, MetricId, column);
    return profile_metric(printer->annotation->profile, id)->name;
}

static int width_of(const Printer *printer, size_t column)
{
    return MAX(SHARE_WIDTH, (int)strlen(name_of(printer, column)));
}

/* Blank where `row` is NULL or has no samples. */
static void append_shares(const Printer *printer, const AnnotatedRow *row)
{
    for (size_t i = 0; i < printer->metrics->len; i++) {
        MetricId id = g_array_index(printer->metrics, MetricId, i);
        uint64_t value = row ? annotated_value(row, id) : 0;
        double percent = percent_of(value, printer->annotation->self[id]);
        bool is_coloured = printer->style->colour && percent >= WARM_PERCENT;
        if (is_coloured)
            g_string_append(printer->out, percent >= HOT_PERCENT ? "\033[1;31m" : "\033[33m");
        if (value)
            g_string_append_printf(printer->out, "%*.2f%%  ", width_of(printer, i) - 1, percent);
        else
            text_append_spaces(printer->out, width_of(printer, i) + 2);
        if (is_coloured)
            g_string_append(printer->out, "\033[0m");
    }
}

static void append_code(GString *out, const char *text)
{
    if (!text || !strchr(text, '\t')) {
        text_append_printable(out, text ? text : "");
        return;
    }
    g_auto(GStrv) parts = g_strsplit(text, "\t", -1);
    for (size_t i = 0; parts[i]; i++) {
        g_string_append(out, i ? "    " : "");
        text_append_printable(out, parts[i]);
    }
}

static void append_heading(const Printer *printer, const char *heading)
{
    g_string_append_c(printer->out, '\n');
    for (size_t i = 0; i < printer->metrics->len; i++) {
        g_autofree char *name = text_printable(name_of(printer, i));
        g_string_append_printf(printer->out, "%*s  ", width_of(printer, i), name);
    }
    text_append_printable(printer->out, heading);
    g_string_append_c(printer->out, '\n');
}

static void append_place(const Printer *printer, const AnnotatedRow *line)
{
    g_string_append(printer->out, printer->style->colour ? "\033[36m" : "");
    text_append_printable(printer->out, path_last_part(line->file));
    Digits digits;
    g_string_append_c(printer->out, ':');
    g_string_append(printer->out, text_digits(&digits, line->line, 10));
    text_append_spaces(printer->out, line->text ? 2 : 0);
    append_code(printer->out, line->text ? line->text + strspn(line->text, " \t") : NULL);
    g_string_append(printer->out, printer->style->colour ? "\033[0m\n" : "\n");
}

static bool is_folded(const Printer *printer, const GArray *rows, size_t index)
{
    if (printer->style->shows_all || rows->len <= LONGEST_UNFOLDED || printer->metrics->len == 0)
        return false;
    for (size_t i = index - MIN(index, CONTEXT); i <= index + CONTEXT && i < rows->len; i++) {
        if (g_array_index(rows, AnnotatedRow, i).values)
            return false;
    }
    return true;
}

/* Says how many rows from `index` on are left out, and returns the first that is not. */
static size_t skip_folded(const Printer *printer, const GArray *rows, size_t index)
{
    size_t end = index;
    while (end < rows->len && is_folded(printer, rows, end))
        end++;
    if (end - index <= 1)
        return index;
    append_shares(printer, NULL);
    g_string_append_printf(printer->out, "... %zu without samples\n", end - index);
    return end;
}

static void append_address(GString *out, uint64_t address)
{
    Digits digits;
    const char *text = text_digits(&digits, address, 16);
    size_t length = strlen(text);
    text_append_spaces(out, ADDRESS_WIDTH - MIN(length, ADDRESS_WIDTH));
    text_append(out, text, length);
    text_append(out, ":  ", strlen(":  "));
}

static void append_instructions(const Printer *printer)
{
    const GArray *rows = printer->annotation->instructions;
    const AnnotatedRow *shown_line = NULL;
    append_heading(printer, "Instructions");
    for (size_t i = 0; (i = skip_folded(printer, rows, i)) < rows->len; i++) {
        const AnnotatedRow *row = &g_array_index(rows, AnnotatedRow, i);
        const AnnotatedRow *line = shown_line;
        if (!line || line->file != row->file || line->line != row->line)
            line = annotation_find_line(printer->annotation, row->file, row->line);
        if (line && line != shown_line) {
            append_shares(printer, NULL);
            append_place(printer, line);
        }
        shown_line = line;
        append_shares(printer, row);
        append_address(printer->out, row->address);
        append_code(printer->out, row->text ? row->text : "?");
        g_string_append_c(printer->out, '\n');
    }
}

static void append_source(const Printer *printer)
{
    const GArray *rows = printer->annotation->lines;
    const AnnotatedRow *previous = NULL;
    for (size_t i = 0; (i = skip_folded(printer, rows, i)) < rows->len; i++) {
        const AnnotatedRow *row = &g_array_index(rows, AnnotatedRow, i);
        if (!previous || previous->file != row->file)
            append_heading(printer, row->file);
        previous = row;
        append_shares(printer, row);
        g_string_append_printf(printer->out, "%6u%s", row->line,
                               row->text && *row->text ? "  " : "");
        append_code(printer->out, row->text);
        g_string_append_c(printer->out, '\n');
    }
}

static int hottest_first(const void *left, const void *right, void *metric)
{
    uint64_t left_value = annotated_value(*(const AnnotatedRow *const *)left, *(MetricId *)metric);
    uint64_t right_value =
        annotated_value(*(const AnnotatedRow *const *)right, *(MetricId *)metric);
    return (left_value < right_value) - (left_value > right_value);
}

static void append_hottest_lines(const Printer *printer)
{
    const GArray *lines = printer->annotation->lines;
    g_autoptr(GPtrArray) sampled = g_ptr_array_new();
    for (size_t i = 0; i < lines->len; i++) {
        if (g_array_index(lines, AnnotatedRow, i).values)
            g_ptr_array_add(sampled, &g_array_index(lines, AnnotatedRow, i));
    }
    if (sampled->len == 0)
        return;
    g_ptr_array_sort_with_data(sampled, hottest_first, printer->metrics->data);
    append_heading(printer, "Hottest lines");
    for (size_t i = 0; i < MIN(sampled->len, HOTTEST_LINES); i++) {
        append_shares(printer, sampled->pdata[i]);
        append_place(printer, sampled->pdata[i]);
    }
}

static uint64_t cost_of_calls(const AnnotatedRow *row, MetricId metric)
{
    return row->totals ? row->totals[metric] - annotated_value(row, metric) : 0;
}

static int costliest_call_first(const void *left, const void *right, void *metric)
{
    return larger_first(cost_of_calls(*(const AnnotatedRow *const *)left, *(MetricId *)metric),
                        cost_of_calls(*(const AnnotatedRow *const *)right, *(MetricId *)metric));
}

/* Where the hottest lines are a library's headers, these are the user's lines that lead there. */
static void append_costliest_calls(const Printer *printer, MetricId metric)
{
    const Annotation *annotation = printer->annotation;
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    for (size_t i = 0; i < annotation->lines->len; i++) {
        AnnotatedRow *line = &g_array_index(annotation->lines, AnnotatedRow, i);
        if (line->is_in_own_file && cost_of_calls(line, metric) > 0)
            g_ptr_array_add(calls, line);
    }
    if (calls->len == 0)
        return;
    g_ptr_array_sort_with_data(calls, costliest_call_first, &metric);
    const Metric *event = profile_metric(annotation->profile, metric);
    g_string_append(printer->out, "\nLines with most ");
    text_append_printable(printer->out, event->name);
    g_string_append(printer->out, " in what they call or have inlined\n");
    for (size_t i = 0; i < MIN(calls->len, HOTTEST_LINES); i++) {
        g_string_append_printf(
            printer->out, "%*s  ", SHARE_WIDTH + 2,
            quantity_text(cost_of_calls(calls->pdata[i], metric), event->unit).text);
        append_place(printer, calls->pdata[i]);
    }
}

static MetricId first_sampled_metric(const Annotation *annotation)
{
    MetricId id = 0;
    while (id + 1 < annotation->profile->metrics->len && annotation->wholes[id].value == 0)
        id++;
    return id;
}

void annotation_write_text(const Annotation *annotation, const AnnotationStyle *style, GString *out)
{
    g_autoptr(GArray) metrics = g_array_new(FALSE, FALSE, sizeof(MetricId));
    if (annotation->inlined) {
        text_append_printable(out, annotation->inlined);
        g_string_append(out, ", inlined into ");
    }
    text_append_printable(out, annotation->function);
    g_string_append(out, " in ");
    text_append_printable(out, annotation->binary);
    for (MetricId id = 0; id < annotation->profile->metrics->len; id++) {
        const Metric *metric = profile_metric(annotation->profile, id);
        if (annotation->self[id] == 0)
            continue;
        g_array_append_val(metrics, id);
        g_string_append_c(out, '\n');
        text_append_printable(out, metric->name);
        g_string_append_printf(out, ": %s, %.2f%% of the profile",
                               quantity_text(annotation->self[id], metric->unit).text,
                               percent_of(annotation->self[id], annotation->wholes[id].value));
    }
    g_string_append(out, metrics->len ? "\n" : "\nNo sample fell in its own code.\n");

    Printer printer = {annotation, style, metrics, out};
    if (style->source_only || annotation->instructions->len == 0) {
        append_source(&printer);
    } else {
        append_costliest_calls(&printer, first_sampled_metric(annotation));
        append_hottest_lines(&printer);
        append_instructions(&printer);
    }
}

static Table *new_table(const Profile *profile)
{
    static const Column fixed[] = {{"name"}, {"binary"}, {"address"}, {"instruction"},
                                   {"file"}, {"line"},   {"source"}};
    g_autoptr(GArray) columns = g_array_new(TRUE, FALSE, sizeof(Column));
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_array_append_vals(columns, fixed, G_N_ELEMENTS(fixed));
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        const char *name = profile_metric(profile, id)->name;
        g_ptr_array_add(keys, g_strconcat(name, "_percent", NULL));
        g_array_append_vals(columns, (Column[]){{name}, {keys->pdata[id]}}, 2);
    }
    return table_new((const Column *)columns->data);
}

static void add_table_row(Table *table, const Annotation *annotation, const AnnotatedRow *row,
                          bool is_line)
{
    const AnnotatedRow *line = annotation_find_line(annotation, row->file, row->line);
    g_autofree char *address = is_line ? NULL : g_strdup_printf("0x%" PRIx64, row->address);
    g_autoptr(GString) instruction = g_string_new(NULL);
    g_autoptr(GString) source = g_string_new(NULL);
    append_code(instruction, is_line ? NULL : row->text);
    append_code(source, line ? line->text : NULL);
    table_add_text(table, annotation->function);
    table_add_text(table, annotation->binary);
    table_add_text(table, address);
    table_add_text(table, instruction->str);
    table_add_text(table, row->file);
    if (row->line)
        table_add_uint(table, row->line);
    else
        table_add_null(table);
    table_add_text(table, source->str);
    for (MetricId id = 0; id < annotation->profile->metrics->len; id++) {
        table_add_uint(table, annotated_value(row, id));
        table_add_number(table, percent_of(annotated_value(row, id), annotation->self[id]));
    }
}

Table *annotations_table(const GPtrArray *annotations, bool source_only)
{
    Table *table = new_table(((const Annotation *)annotations->pdata[0])->profile);
    for (size_t i = 0; i < annotations->len; i++) {
        const Annotation *annotation = annotations->pdata[i];
        bool by_line = source_only || annotation->instructions->len == 0;
        const GArray *rows = by_line ? annotation->lines : annotation->instructions;
        for (size_t row = 0; row < rows->len; row++)
            add_table_row(table, annotation, &g_array_index(rows, AnnotatedRow, row), by_line);
    }
    return table;
}

static void write_amounts(Json *json, const char *key, const Profile *profile,
                          const uint64_t *values)
{
    json_begin_object(json, key);
    for (MetricId id = 0; values && id < profile->metrics->len; id++) {
        if (values[id])
            json_uint(json, profile_metric(profile, id)->name, values[id]);
    }
    json_end_object(json);
}

/* Members "self" and "self_percent", each from an event's name to a number; zeros are left out. */
static void write_values(Json *json, const Annotation *annotation, const uint64_t *values,
                         bool of_profile)
{
    const Profile *profile = annotation->profile;
    write_amounts(json, "self", profile, values);
    json_begin_object(json, "self_percent");
    for (MetricId id = 0; values && id < profile->metrics->len; id++) {
        uint64_t whole = of_profile ? annotation->wholes[id].value : annotation->self[id];
        if (values[id])
            json_double(json, profile_metric(profile, id)->name, percent_of(values[id], whole));
    }
    json_end_object(json);
}

static void write_address(Json *json, const char *key, uint64_t address)
{
    g_autofree char *text = g_strdup_printf("0x%" PRIx64, address);
    json_string(json, key, text);
}

static void write_rows(Json *json, const char *key, const Annotation *annotation,
                       const GArray *rows)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < rows->len; i++) {
        const AnnotatedRow *row = &g_array_index(rows, AnnotatedRow, i);
        json_begin_object(json, NULL);
        if (rows == annotation->instructions)
            write_address(json, "address", row->address);
        if (row->target)
            write_address(json, "target", row->target);
        json_string(json, "text", row->text);
        json_string(json, "file", row->file);
        if (row->line)
            json_uint(json, "line", row->line);
        else
            json_null(json, "line");
        write_values(json, annotation, row->values, false);
        if (row->totals)
            write_amounts(json, "total", annotation->profile, row->totals);
        if (row->callees)
            json_strings(json, "callees", row->callees);
        json_end_object(json);
    }
    json_end_array(json);
}

void annotations_write_json(const GPtrArray *annotations, size_t left_out, Json *json)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "functions");
    for (size_t i = 0; i < annotations->len; i++) {
        const Annotation *annotation = annotations->pdata[i];
        json_begin_object(json, NULL);
        json_string(json, "name", annotation->function);
        json_string(json, "inlined", annotation->inlined);
        json_string(json, "binary", annotation->binary);
        json_string(json, "file", annotation->file);
        write_values(json, annotation, annotation->self, true);
        write_rows(json, "instructions", annotation, annotation->instructions);
        write_rows(json, "lines", annotation, annotation->lines);
        json_strings(json, "notes", annotation->notes);
        json_end_object(json);
    }
    json_end_array(json);
    json_uint(json, "left_out", left_out);
    json_end_object(json);
}
