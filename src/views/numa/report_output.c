#include "views/numa/report_output.h"

#include "base/text.h"
#include "profile/quantity.h"
#include "views/cells.h"
#include "views/numa/findings.h"

enum { TEXT_WIDTH = 96, MAX_NAME_WIDTH = 60 };

static const char *const titles[NUMA_RANKINGS] = {
    "Functions, most remote first",
    "Lines",
    "Allocation sites",
    "First touches, in 4 KiB pages",
};

static Table *new_ranking_table(const NumaReport *report, NumaRanking ranking)
{
    bool of_use = ranking != NUMA_FIRST_TOUCH_LINES;
    bool has_unknown = report->numa->sampling.frequency > 0 && ranking <= NUMA_LINES;
    const Column columns[] = {
        {"ranking"},
        {"remote", of_use ? "Remote" : NULL},
        {"local", of_use ? "Local" : NULL},
        {"remote_percent", of_use ? "Remote %" : NULL},
        {"unpinned", of_use && report->total.unpinned ? "Unpinned" : NULL},
        {"without_address", has_unknown ? "No address" : NULL},
        {"first_touches", "First touches"},
        {"place", ranking == NUMA_FUNCTIONS ? NULL : "Place"},
        {"function", "Function"},
        {"file"},
        {"line"},
        {"binary", "Binary"},
        {0},
    };
    return table_new(columns);
}

static void add_count(Table *table, uint64_t count)
{
    table_add_uint(table, count);
    table_show_as(table, "%s", count_text(count).text);
}

static void add_row(Table *table, const NumaReport *report, NumaRanking ranking, const NumaRow *row)
{
    const NumaSymbol *symbol = row->symbol;
    table_add_text(table, numa_ranking_name(ranking));
    add_count(table, row->use.remote);
    add_count(table, row->use.local);
    table_add_percent(table, numa_remote_percent(&row->use));
    add_count(table, row->use.unpinned);
    add_count(table, row->without_address);
    add_count(table, row->use.first_touches);
    bool is_place = ranking != NUMA_FUNCTIONS;
    g_autofree char *place = is_place ? numa_describe_place(report, symbol) : NULL;
    table_add_text(table, place);
    table_add_text(table, symbol->function);
    if (strlen(symbol->function) > MAX_NAME_WIDTH)
        table_show_as(table, "%.*s...", MAX_NAME_WIDTH, symbol->function);
    table_add_text(table, symbol->file);
    if (is_place && symbol->line > 0)
        table_add_uint(table, symbol->line);
    else
        table_add_null(table);
    table_add_text(table, symbol->binary);
    table_show_as(table, "%s", short_path(report->paths, symbol->binary));
}

static void add_rows(Table *table, const NumaReport *report, NumaRanking ranking, size_t limit)
{
    const GArray *rows = report->rankings[ranking];
    for (size_t i = 0; i < rows->len && (limit == 0 || i < limit); i++)
        add_row(table, report, ranking, &g_array_index(rows, NumaRow, i));
}

Table *numa_ranking_table(const NumaReport *report, NumaRanking ranking, size_t limit)
{
    Table *table = new_ranking_table(report, ranking);
    add_rows(table, report, ranking, limit);
    return table;
}

bool numa_ranking_parse(const char *name, NumaRanking *ranking, GError **error)
{
    for (*ranking = 0; name && *ranking < NUMA_RANKINGS; (*ranking)++) {
        if (g_str_equal(name, numa_ranking_name(*ranking)))
            return true;
    }
    return fail(error, ERROR_USAGE,
                "a ranking is functions, lines, allocation_sites or first_touches");
}

static Table *matrix_table(const NumaProfile *numa)
{
    size_t nodes = numa->node_count;
    g_autoptr(GStringChunk) names = g_string_chunk_new(TEXT_WIDTH);
    g_autofree Column *columns = g_new0(Column, nodes + 2);
    columns[0] = (Column){"thread_node", "Thread on"};
    for (size_t node = 0; node < nodes; node++) {
        g_autofree char *key = g_strdup_printf("node_%zu", node);
        g_autofree char *heading = g_strdup_printf("Page on node %zu", node);
        columns[node + 1] =
            (Column){g_string_chunk_insert(names, key), g_string_chunk_insert(names, heading)};
    }
    Table *table = table_new(columns);
    /* Our own recordings know the node of every sample. */
    for (size_t row = numa->sampling.frequency ? 1 : 0; row <= nodes; row++) {
        g_autofree char *name = row ? g_strdup_printf("node %zu", row - 1) : g_strdup("unpinned");
        table_add_text(table, name);
        for (size_t node = 0; node < nodes; node++)
            add_count(table, numa->matrix[row * nodes + node]);
    }
    return table;
}

static void write_use(const NumaUse *use, Json *json)
{
    json_uint(json, "remote", use->remote);
    json_uint(json, "local", use->local);
    json_double(json, "remote_percent", numa_remote_percent(use));
    json_uint(json, "unpinned", use->unpinned);
    json_uint(json, "first_touches", use->first_touches);
}

static void write_threads(const NumaProfile *numa, Json *json)
{
    json_begin_array(json, "threads");
    for (size_t i = 0; i < numa->threads->len; i++) {
        NumaUse use = numa_use(&g_array_index(numa->threads, NumaThread, i).stats);
        json_begin_object(json, NULL);
        write_use(&use, json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_summary(const NumaReport *report, Json *json)
{
    const NumaSampling *sampling = &report->numa->sampling;
    json_begin_object(json, "summary");
    json_string(json, "command", report->numa->command);
    json_uint(json, "nodes", report->numa->node_count);
    json_uint(json, "threads", report->numa->threads->len);
    json_string(json, "unit", sampling->frequency ? "samples of CPU time" : "accesses");
    write_use(&report->total, json);
    json_uint(json, "without_address", sampling->without_address);
    json_uint(json, "without_node", sampling->without_node);
    json_uint(json, "on_stack", sampling->on_stack);
    json_uint(json, "lost_records", sampling->lost_records);
    json_end_object(json);
}

void numa_report_write_json(const NumaReport *report, size_t limit, Json *json)
{
    g_autoptr(GArray) findings = numa_findings(report);
    json_begin_object(json, NULL);
    write_summary(report, json);
    write_threads(report->numa, json);
    g_autoptr(Table) matrix = matrix_table(report->numa);
    table_write_json(matrix, json, "matrix");
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++) {
        g_autoptr(Table) table = numa_ranking_table(report, ranking, limit);
        table_write_json(table, json, numa_ranking_name(ranking));
    }
    json_begin_array(json, "findings");
    for (size_t i = 0; i < findings->len; i++) {
        const NumaFinding *finding = &g_array_index(findings, NumaFinding, i);
        json_begin_object(json, NULL);
        json_string(json, "kind", finding->kind);
        json_string(json, "text", finding->text);
        json_string(json, "remedy", finding->remedy);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void append_paragraph(GString *out, const char *lead, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_auto(GStrv) words = g_strsplit(printable, " ", -1);
    size_t line_start = out->len;
    g_string_append(out, lead);
    for (char **word = words; *word; word++) {
        if (word != words && out->len - line_start + strlen(*word) >= TEXT_WIDTH) {
            line_start = out->len + 1;
            g_string_append(out, "\n ");
        }
        g_string_append_printf(out, " %s", *word);
    }
    g_string_append_c(out, '\n');
}

static void append_figure(GString *out, const char *name, uint64_t count, uint64_t whole)
{
    g_string_append_printf(out, "  %-36s %15s", name, count_text(count).text);
    if (whole > 0)
        g_string_append_printf(out, " %6.1f%%", 100 * (double)count / (double)whole);
    g_string_append_c(out, '\n');
}

static void append_summary(const NumaReport *report, GString *out)
{
    const NumaProfile *numa = report->numa;
    const NumaSampling *sampling = &numa->sampling;
    text_append_printable(out, numa->command ? numa->command : "unknown");
    g_string_append_printf(out, ": %u thread%s on %zu node%s; %s pages touched first\n\n",
                           numa->threads->len, numa->threads->len == 1 ? "" : "s", numa->node_count,
                           numa->node_count == 1 ? "" : "s",
                           count_text(report->total.first_touches).text);
    uint64_t whole = sampling->frequency ? sampling->samples : numa_accesses(&report->total);
    if (sampling->frequency)
        g_string_append_printf(out, "Samples of CPU time at %s Hz, not access counts\n",
                               count_text(sampling->frequency).text);
    else
        g_string_append(out, "Accesses\n");
    uint64_t known = saturating_add(report->total.remote, report->total.local);
    append_figure(out, "on memory whose node is known", known, whole);
    append_figure(out, "  of these, remote", report->total.remote, known);
    append_figure(out, "  of these, local", report->total.local, known);
    if (!sampling->frequency) {
        append_figure(out, "not known: thread or page unpinned", report->total.unpinned, whole);
        return;
    }
    append_figure(out, "on the stack", sampling->on_stack, whole);
    append_figure(out, "no address recovered", sampling->without_address, whole);
    append_figure(out, "page gone before its node was known", sampling->without_node, whole);
}

static void render_text(const NumaReport *report, size_t limit, GString *out)
{
    append_summary(report, out);
    g_autoptr(Table) matrix = matrix_table(report->numa);
    g_string_append_c(out, '\n');
    table_render(matrix, FORMAT_TABLE, NULL, out);
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++) {
        g_autoptr(Table) table = numa_ranking_table(report, ranking, limit);
        g_string_append_printf(out, "\n%s\n", titles[ranking]);
        if (table_row_count(table) > 0)
            table_render(table, FORMAT_TABLE, NULL, out);
        else
            g_string_append(out, "  none recorded\n");
    }
    g_autoptr(GArray) findings = numa_findings(report);
    g_string_append(out, findings->len ? "\nFindings\n" : "\nNo findings.\n");
    for (size_t i = 0; i < findings->len; i++) {
        const NumaFinding *finding = &g_array_index(findings, NumaFinding, i);
        append_paragraph(out, "-", finding->text);
        append_paragraph(out, "  Remedy:", finding->remedy);
    }
}

void numa_report_render(const NumaReport *report, TableFormat format, size_t limit, GString *out)
{
    if (format == FORMAT_TABLE) {
        render_text(report, limit, out);
    } else if (format == FORMAT_JSON) {
        g_autoptr(Json) json = json_new(out);
        numa_report_write_json(report, limit, json);
        g_string_append_c(out, '\n');
    } else {
        g_autoptr(Table) table = new_ranking_table(report, NUMA_LINES);
        for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++)
            add_rows(table, report, ranking, limit);
        table_render(table, format, NULL, out);
    }
}
