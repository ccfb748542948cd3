/* A flame graph as one SVG file. It is complete without its script, which adds zoom and search. */
#include "base/embed.h"
#include "base/text.h"
#include "formats/format.h"
#include "profile/diff.h"
#include "profile/flame.h"
#include "profile/quantity.h"

#include <math.h>

EMBED_TEXT(flame_svg_script, "flame-svg.js");

/* In pixels. web/src/svg_flame.ts has the same measures. */
enum { WIDTH = 1200, MARGIN = 10, ROW = 17, HEADER = 56, FOOTER = 32, LABEL_INSET = 3 };
#define CHARACTER_WIDTH 6.7
#define NARROWEST_FRAME 0.1
#define GRAPH_WIDTH (WIDTH - 2.0 * MARGIN)

typedef struct {
    GString *out;
    const Grouping *grouping;
    const Diff *diff; /* or NULL */
    const Metric *metric;
    const GArray *frames;
    uint32_t height;
} Drawing;

static void append_text(GString *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    /* XML has no way to write these two. */
    g_autoptr(GString) legal = g_string_new(escaped);
    g_string_replace(legal, "\xef\xbf\xbe", "\\ufffe", 0);
    g_string_replace(legal, "\xef\xbf\xbf", "\\uffff", 0);
    g_string_append(out, legal->str);
}

static void append_label(GString *out, const char *name, double width)
{
    g_autofree char *printable = text_printable(name);
    long room = (long)((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
    bool is_cut = g_utf8_strlen(printable, -1) > room;
    if (room < 3)
        return;
    if (is_cut)
        *g_utf8_offset_to_pointer(printable, room - 1) = '\0';
    append_text(out, printable);
    g_string_append(out, is_cut ? "…" : "");
}

static void append_colour(const Drawing *drawing, const FlameFrame *frame, const Group *group)
{
    if (drawing->diff) {
        double change =
            diff_frame_change(drawing->diff, frame->baseline, frame->value, drawing->frames->len);
        int pale = (int)(215 - 125 * sqrt(fabs(change)));
        if (change == 0)
            g_string_append(drawing->out, "#e2e2e2");
        else
            g_string_append_printf(drawing->out, "#%02x%02x%02x", change > 0 ? 255 : pale,
                                   pale + (change > 0 ? 0 : 20), change > 0 ? pale : 255);
        return;
    }
    /* Warm for programs, blue for the kernel, green for JIT code; the name picks the shade. */
    unsigned shade = (unsigned)(hash_mix(g_str_hash(group->name), 0) % 100);
    if (group->kind == MODULE_KERNEL)
        g_string_append_printf(drawing->out, "#%02x%02xf0", 130 + shade / 2, 180 + shade / 3);
    else if (group->kind == MODULE_JIT || group->kind == MODULE_ANONYMOUS)
        g_string_append_printf(drawing->out, "#%02xd4%02x", 120 + shade * 2 / 3, 130 + shade / 5);
    else
        g_string_append_printf(drawing->out, "#f8%02x%02x", 130 + shade * 4 / 5, 85 + shade / 4);
}

static void append_details(const Drawing *drawing, const FlameFrame *frame, const Group *group)
{
    const FlameFrame *root = &g_array_index(drawing->frames, FlameFrame, 0);
    const char *unit = drawing->metric->unit;
    g_string_append_printf(drawing->out, "\n%s, %.2f%%", quantity_text(frame->value, unit).text,
                           percent_of(frame->value, root->value));
    if (drawing->diff)
        g_string_append_printf(drawing->out, "; before: %s, %.2f%%",
                               quantity_text(frame->baseline, unit).text,
                               percent_of(frame->baseline, root->baseline));
    if (group->binary && group->kind != MODULE_NAMED) {
        g_string_append_c(drawing->out, '\n');
        append_text(drawing->out, group->binary);
    }
}

static void append_frame(const Drawing *drawing, const FlameFrame *frame)
{
    GString *out = drawing->out;
    double whole = (double)g_array_index(drawing->frames, FlameFrame, 0).value;
    const Group *group = frame->group == ID_NONE ? &(Group){.name = "all"}
                                                 : grouping_group(drawing->grouping, frame->group);
    double x = MARGIN + GRAPH_WIDTH * (double)frame->start / whole;
    double width = GRAPH_WIDTH * (double)frame->value / whole;
    uint32_t y = drawing->height - FOOTER - (frame->depth + 1) * ROW;
    g_string_append_printf(out, "<g data-parent=\"%d\"><title>", (int)frame->parent);
    append_text(out, group->name);
    append_details(drawing, frame, group);
    g_string_append_printf(out,
                           "</title><rect x=\"%.4f\" y=\"%u\" width=\"%.4f\" height=\"%d\" fill=\"",
                           x, y, width, ROW - 1);
    append_colour(drawing, frame, group);
    g_string_append_printf(out, "\"/><text x=\"%.1f\" y=\"%u\">", x + LABEL_INSET, y + ROW - 5);
    append_label(out, group->name, width);
    g_string_append(out, "</text></g>\n");
}

static void append_header(const Drawing *drawing, const char *title)
{
    GString *out = drawing->out;
    g_string_append_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" width=\"%d\" "
        "height=\"%u\" "
        "font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"11\">\n"
        "<style>#frames g, .button { cursor: pointer } #frames g:hover rect { stroke: #000 }\n"
        ".button { fill: #0b57d0 } .match rect { fill: #e070e8 } .above { opacity: .55 }\n"
        "#frames rect { stroke: #fff; stroke-width: .4 } .hidden { display: none }</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<text x=\"50%%\" y=\"22\" text-anchor=\"middle\" font-size=\"16\">",
        WIDTH, drawing->height, WIDTH, drawing->height);
    append_text(out, title ? title : "Flame graph");
    g_string_append(out, "</text>\n<text x=\"50%\" y=\"40\" text-anchor=\"middle\" fill=\"#555\">");
    append_text(out, drawing->metric->name);
    if (drawing->diff)
        g_string_append_printf(out,
                               ": widths are after; red grew, blue shrank, grey is within noise "
                               "(comparing %s)",
                               diff_compare_name(drawing->diff->compared));
    g_string_append_printf(
        out,
        "</text>\n<text id=\"reset\" class=\"button hidden\" x=\"%d\" y=\"22\">Reset zoom</text>\n"
        "<text id=\"search\" class=\"button hidden\" x=\"%d\" y=\"22\" text-anchor=\"end\">"
        "Search</text>\n<text id=\"matched\" x=\"%d\" y=\"40\" text-anchor=\"end\"/>\n"
        "<text id=\"details\" x=\"%d\" y=\"%u\"/>\n",
        MARGIN, WIDTH - MARGIN, WIDTH - MARGIN, MARGIN, drawing->height - FOOTER / 2 + 4);
}

static GBytes *draw(Drawing *drawing, const FlameOptions *options, const char *title)
{
    g_autoptr(GArray) frames = flame_frames(drawing->grouping, options);
    uint32_t levels = g_array_index(frames, FlameFrame, frames->len - 1).depth + 1;
    drawing->out = g_string_new(NULL);
    drawing->frames = frames;
    drawing->height = HEADER + levels * ROW + FOOTER;
    append_header(drawing, title);
    g_string_append(drawing->out, "<g id=\"frames\">\n");
    for (size_t i = 0; i < frames->len; i++)
        append_frame(drawing, &g_array_index(frames, FlameFrame, i));
    g_string_append_printf(drawing->out, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
                           flame_svg_script);
    return g_string_free_to_bytes(drawing->out);
}

static GBytes *write_svg(const Export *export, GError **error)
{
    g_autofree Amount *wholes = totals_of_metrics(export->profile);
    if (wholes[export->metric].value == 0) {
        set_error(error, ERROR_NOT_FOUND, "there are no samples to draw");
        return NULL;
    }
    FlameOptions options = {export->metric, ID_NONE, .min_share = NARROWEST_FRAME / GRAPH_WIDTH};
    Drawing drawing = {.metric = profile_metric(export->profile, export->metric)};
    if (!export->baseline) {
        g_autoptr(Grouping) grouping = grouping_new(
            export->profile, &(GroupingOptions){.inlined = true, .merge_unnamed = true});
        drawing.grouping = grouping;
        return draw(&drawing, &options, export->title);
    }
    g_autoptr(Diff) diff = diff_new(export->baseline, export->profile, export->metric,
                                    &(DiffOptions){.inlined = true}, error);
    if (!diff)
        return NULL;
    drawing.diff = diff;
    drawing.grouping = diff->grouping;
    options.metric = JOINT_AFTER;
    options.baseline = JOINT_BEFORE;
    return draw(&drawing, &options, export->title);
}

static const Writer writer = {
    .name = "svg", .shows_only_names = true, .takes_baseline = true, .write = write_svg};
REGISTER_WRITER(writer);
