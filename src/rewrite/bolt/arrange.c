#include "rewrite/bolt/arrange.h"

#include "base/order.h"
#include "rewrite/bolt/flags.h"
#include "rewrite/bolt/outline.h"
#include "rewrite/elf/names.h"

#include <unistd.h>

#define NO_PART SIZE_MAX

/* Where a function's blocks went. */
typedef struct {
    size_t entry_part;
    size_t last_part;
} Placement;

typedef struct {
    const Outline *outline;
    GArray *layout;
    Placement *placements; /* for each function */
    bool *is_placed;       /* for each numbered block */
} Reading;

DEFINE_ASCENDING(by_start, Span, start)

/* Each part of a function that BOLT has written has a symbol. */
static GArray *find_parts(const ElfImage *output, uint64_t above)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(Span));
    Cursor table = image_section_cursor(output, image_section_of_type(output, SHT_SYMTAB));
    for (Elf64_Sym symbol; cursor_symbol(&table, &symbol);) {
        Span code = {symbol.st_value, symbol.st_value + symbol.st_size};
        if (symbol_is_function(&symbol) && code.start >= above && symbol.st_size > 0)
            g_array_append_val(parts, code);
    }
    g_array_sort(parts, by_start);
    return parts;
}

static bool place_block(Reading *reading, Part **part, uint32_t number)
{
    if (number >= reading->outline->blocks->len || reading->is_placed[number])
        return false;
    NumberedBlock numbered = g_array_index(reading->outline->blocks, NumberedBlock, number);
    Placement *placement = &reading->placements[numbered.function];
    if (!*part) {
        placement->last_part = reading->layout->len;
        if (numbered.block == 0)
            placement->entry_part = reading->layout->len;
        *part = layout_add_part(reading->layout, numbered.function);
    } else if ((*part)->function != numbered.function || numbered.block == 0) {
        return false;
    }
    g_array_append_val((*part)->blocks, numbered.block);
    reading->is_placed[number] = true;
    return true;
}

static bool read_parts(Reading *reading, const ElfImage *output)
{
    g_autoptr(GArray) parts = find_parts(output, reading->outline->end);
    for (size_t i = 0; i < parts->len; i++) {
        Span code = g_array_index(parts, Span, i);
        Part *part = NULL;
        for (Instruction instruction; code.start < code.end; code.start += instruction.length) {
            if (!instruction_decode(output, code.start, &instruction))
                return false;
            bool is_marker = *image_bytes(output, code.start, 1) == MARKER_OPCODE;
            if (is_marker && !place_block(reading, &part, instruction.immediate))
                return false;
        }
    }
    return reading->layout->len > 0;
}

/* BOLT drops the blocks that only a landing pad, a table or another function leads to. */
static void place_dropped_blocks(Reading *reading, const GPtrArray *bodies, bool splits)
{
    for (size_t number = 0; number < reading->outline->blocks->len; number++) {
        NumberedBlock numbered = g_array_index(reading->outline->blocks, NumberedBlock, number);
        Placement *placement = &reading->placements[numbered.function];
        if (reading->is_placed[number] || placement->entry_part == NO_PART)
            continue;
        bool is_cold =
            splits && !body_block(bodies->pdata[numbered.function], numbered.block)->has_run;
        if (is_cold && placement->last_part == placement->entry_part) {
            placement->last_part = reading->layout->len;
            layout_add_part(reading->layout, numbered.function);
        }
        size_t part = is_cold ? placement->last_part : placement->entry_part;
        g_array_append_val(g_array_index(reading->layout, Part, part).blocks, numbered.block);
    }
}

static GArray *read_layout(const Outline *outline, const ElfImage *output, const Program *program,
                           GPtrArray *bodies, bool splits)
{
    g_autoptr(GArray) layout = layout_new();
    g_autofree Placement *placements = g_new0(Placement, bodies->len);
    g_autofree bool *is_placed = g_new0(bool, outline->blocks->len);
    for (size_t i = 0; i < bodies->len; i++)
        placements[i] = (Placement){NO_PART, NO_PART};
    Reading reading = {outline, layout, placements, is_placed};
    if (!read_parts(&reading, output))
        return NULL;
    place_dropped_blocks(&reading, bodies, splits);
    for (size_t i = 0; i < bodies->len; i++) {
        if (bodies->pdata[i] && placements[i].entry_part == NO_PART)
            bodies_drop(bodies, program, i, OBSTACLE_BOLT);
    }
    return g_steal_pointer(&layout);
}

/* The outline's branches and calls are the program's, but its other instructions are filler. */
static void keep_branch_statistics(Bolt *bolt)
{
    g_autoptr(GRegex) others =
        g_regex_new("^.* : (executed (load |store )?instructions|indirect calls|PLT calls).*\n",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *all = g_steal_pointer(&bolt->dyno_stats);
    bolt->dyno_stats = all ? g_regex_replace_literal(others, all, -1, 0, "", 0, NULL) : NULL;
}

GArray *bolt_arrange(Bolt *bolt, const Program *program, GPtrArray *bodies, bool has_branches,
                     GError **error)
{
    g_auto(Outline) outline = outline_make(program, bodies, has_branches);
    g_autofree char *input = bolt_put_file(bolt, "outline", outline.file, error);
    g_autofree char *profile =
        input ? bolt_put_file(bolt, "profile", outline.profile, error) : NULL;
    LayoutRun run = {.input = input, .profile = profile, .splits_functions = has_branches};
    g_autofree char *path = profile ? bolt_run_layout(bolt, &run, error) : NULL;
    if (!path)
        return NULL;
    keep_branch_statistics(bolt);
    g_autoptr(ElfImage) output = image_open(path, NULL);
    unlink(path);
    GArray *layout = output ? read_layout(&outline, output, program, bodies, has_branches) : NULL;
    if (!layout)
        set_error(error, ERROR_UNSUPPORTED,
                  "llvm-bolt's output is no layout of the blocks that it got");
    return layout;
}
