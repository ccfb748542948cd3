#include "symbols/dwarf/debug_info.h"

#include "base/order.h"
#include "symbols/dwarf/file_checksum.h"
#include "symbols/range_index.h"
#include "symbols/symbolizer.h"

#include <dwarf.h>

enum {
    MAX_SCOPE_DEPTH = 512,
    /* Linkers leave the ranges of code that they dropped at address 0 or 1. */
    LAST_DISCARDED_ADDRESS = 1,
};

typedef struct {
    Dwarf_Die die;
    uint32_t caller; /* the inlined call that this one is inside, or ID_NONE */
    Frame frame;     /* the function that is called and the place of the call, once looked up */
} InlinedCall;

typedef struct {
    Dwarf_Die die;
    const char *directory;
    GArray *calls; /* of InlinedCall; NULL until they are read */
    RangeIndex call_ranges;
} Unit;

struct DebugInfo {
    GArray *units;
    RangeIndex unit_ranges;
    GHashTable *paths; /* libdw's string, by its address, to the whole path */
    GHashTable *names; /* likewise, to the demangled name */
};

static void add_ranges(RangeIndex *index, Dwarf_Die *die, uint32_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start > LAST_DISCARDED_ADDRESS)
            range_index_add(index, start, end, value);
    }
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static void clear_unit(void *item)
{
    Unit *unit = item;
    g_clear_pointer(&unit->calls, g_array_unref);
    range_index_clear(&unit->call_ranges);
}

DebugInfo *debug_info_new(Dwarf *dwarf)
{
    DebugInfo *info = g_new0(DebugInfo, 1);
    info->units = g_array_new(FALSE, FALSE, sizeof(Unit));
    g_array_set_clear_func(info->units, clear_unit);
    info->paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    info->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    /* The units' own ranges, because clang writes no .debug_aranges. */
    Unit unit = {0};
    uint8_t type;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.die, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        add_ranges(&info->unit_ranges, &unit.die, info->units->len);
        Dwarf_Attribute directory;
        unit.directory = dwarf_formstring(dwarf_attr(&unit.die, DW_AT_comp_dir, &directory));
        g_array_append_val(info->units, unit);
    }
    range_index_finish(&info->unit_ranges);
    return info;
}

void debug_info_free(DebugInfo *info)
{
    g_array_unref(info->units);
    range_index_clear(&info->unit_ranges);
    g_hash_table_unref(info->paths);
    g_hash_table_unref(info->names);
    g_free(info);
}

static Unit *find_unit(const DebugInfo *info, uint64_t address)
{
    uint32_t index = range_index_find(&info->unit_ranges, address);
    return index == ID_NONE ? NULL : &g_array_index(info->units, Unit, index);
}

static char *path_in_unit(const Unit *unit, const char *file)
{
    bool needs_directory = file[0] != '/' && unit->directory && unit->directory[0] == '/';
    return needs_directory ? g_build_filename(unit->directory, file, NULL) : g_strdup(file);
}

static const char *whole_path(DebugInfo *info, const Unit *unit, const char *file)
{
    char *path = g_hash_table_lookup(info->paths, file);
    if (!path && file) {
        path = path_in_unit(unit, file);
        g_hash_table_insert(info->paths, (void *)file, path);
    }
    return path;
}

static bool may_hold_code(Dwarf_Die *die)
{
    Dwarf_Addr start;
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        return dwarf_lowpc(die, &start) != 0 || start > LAST_DISCARDED_ADDRESS;
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return true;
    default:
        return false;
    }
}

static void collect_calls(Unit *unit, Dwarf_Die *scope, uint32_t caller, unsigned depth)
{
    Dwarf_Die die;
    if (depth > MAX_SCOPE_DEPTH || dwarf_child(scope, &die) != 0)
        return;
    do {
        if (!may_hold_code(&die))
            continue;
        uint32_t inside = dwarf_tag(&die) == DW_TAG_subprogram ? ID_NONE : caller;
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
            inside = unit->calls->len;
            add_ranges(&unit->call_ranges, &die, inside);
            g_array_append_vals(unit->calls, &(InlinedCall){die, caller}, 1);
        }
        collect_calls(unit, &die, inside, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* With -gsplit-dwarf the scopes are in a .dwo file, which libdw opens whatever it is. */
static bool find_scopes(Unit *unit, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    *root = unit->die;
    if (!dwarf_attr(root, DW_AT_dwo_name, &attribute) &&
        !dwarf_attr(root, DW_AT_GNU_dwo_name, &attribute))
        return true;
    const char *name = dwarf_formstring(&attribute);
    g_autofree char *path = name ? path_in_unit(unit, name) : NULL;
    return path && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, root, NULL, NULL, NULL) == 0 && root->cu;
}

static uint32_t innermost_call(Unit *unit, uint64_t address)
{
    if (!unit->calls) {
        unit->calls = g_array_new(FALSE, FALSE, sizeof(InlinedCall));
        Dwarf_Die root;
        if (find_scopes(unit, &root))
            collect_calls(unit, &root, ID_NONE, 0);
        range_index_finish(&unit->call_ranges);
    }
    return range_index_find(&unit->call_ranges, address);
}

static const char *function_name(DebugInfo *info, Dwarf_Die *die)
{
    const char *raw = text_attribute(die, DW_AT_linkage_name);
    raw = raw ? raw : text_attribute(die, DW_AT_MIPS_linkage_name);
    raw = raw ? raw : text_attribute(die, DW_AT_name);
    if (!raw)
        return "[inlined]";
    char *name = g_hash_table_lookup(info->names, raw);
    if (!name) {
        name = demangle(raw);
        g_hash_table_insert(info->names, (void *)raw, name);
    }
    return name;
}

static void describe_call(DebugInfo *info, Unit *unit, InlinedCall *call)
{
    call->frame.function = function_name(info, &call->die);
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_line, &attribute), &line) == 0)
        call->frame.line = line;
    if (dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        call->frame.file = whole_path(info, unit, dwarf_filesrc(files, file, NULL, NULL));
}

static Frame frame_of_row(DebugInfo *info, const Unit *unit, Dwarf_Line *row)
{
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (Frame){0};
    return (Frame){.file = whole_path(info, unit, dwarf_linesrc(row, NULL, NULL)), .line = line};
}

size_t debug_info_frames(DebugInfo *info, uint64_t address, Frame frames[MAX_INLINED_FRAMES])
{
    Unit *unit = find_unit(info, address);
    frames[0] = unit ? frame_of_row(info, unit, dwarf_getsrc_die(&unit->die, address)) : (Frame){0};
    size_t count = 1;
    for (uint32_t next = unit ? innermost_call(unit, address) : ID_NONE; next != ID_NONE;) {
        InlinedCall *call = &g_array_index(unit->calls, InlinedCall, next);
        if (!call->frame.function)
            describe_call(info, unit, call);
        /* Past the limit, the frames next to the real function are the ones left out. */
        if (count < MAX_INLINED_FRAMES)
            frames[count++ - 1].function = call->frame.function;
        frames[count - 1] = (Frame){.file = call->frame.file, .line = call->frame.line};
        next = call->caller;
    }
    return count;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

static size_t rows_up_to(Dwarf_Lines *rows, size_t count, uint64_t address)
{
    return COUNT_LEADING(i, count, row_address(rows, i) <= address);
}

static void append_line(GArray *lines, uint64_t offset, Frame frame)
{
    const SourceLine *last = lines->len ? &g_array_index(lines, SourceLine, lines->len - 1) : NULL;
    if (!last || last->file != frame.file || last->line != frame.line)
        g_array_append_vals(lines, &(SourceLine){offset, frame.file, frame.line}, 1);
}

/* What is in force up to the row `next`: as dwarf_getsrc_die() finds it, without a search. */
static Frame frame_before_row(DebugInfo *info, const Unit *unit, Dwarf_Lines *rows, size_t next)
{
    Dwarf_Line *row = next > 0 ? dwarf_onesrcline(rows, next - 1) : NULL;
    bool is_end = true;
    dwarf_lineendsequence(row, &is_end);
    return is_end ? (Frame){0} : frame_of_row(info, unit, row);
}

GArray *debug_info_lines(DebugInfo *info, uint64_t address, uint64_t size, uint64_t offset)
{
    Unit *unit = find_unit(info, address);
    Dwarf_Lines *rows;
    size_t count;
    if (!unit || dwarf_getsrclines(&unit->die, &rows, &count) != 0)
        return NULL;
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    size_t next = rows_up_to(rows, count, address);
    for (uint64_t at = address; at - address < size;) {
        while (next < count && row_address(rows, next) <= at)
            next++;
        append_line(lines, offset + (at - address), frame_before_row(info, unit, rows, next));
        if (next == count)
            break;
        at = row_address(rows, next);
    }
    return lines;
}

typedef struct {
    DebugInfo *info;
    const Unit *unit;
    const char *path;
    GArray *definitions;
} DefinitionSearch;

static void clear_definition(void *item)
{
    g_free(((Definition *)item)->name);
}

/* Operators, templates and what the compiler made up are not spelled so in the source. */
static int add_definition(Dwarf_Die *function, void *data)
{
    const DefinitionSearch *search = data;
    const char *name = text_attribute(function, DW_AT_name);
    const char *file = whole_path(search->info, search->unit, dwarf_decl_file(function));
    int line = 0;
    if (name && !strpbrk(name, "<>()[]~. =+-*/!&|^%,") && g_strcmp0(file, search->path) == 0 &&
        !dwarf_hasattr_integrate(function, DW_AT_artificial) &&
        dwarf_decl_line(function, &line) == 0 && line > 0)
        g_array_append_vals(search->definitions, &(Definition){g_strdup(name), line}, 1);
    return DWARF_CB_OK;
}

static bool is_c_or_cxx(Dwarf_Die *unit)
{
    static const int languages[] = {DW_LANG_C89,           DW_LANG_C,
                                    DW_LANG_C99,           DW_LANG_C11,
                                    DW_LANG_C_plus_plus,   DW_LANG_C_plus_plus_11,
                                    DW_LANG_C_plus_plus_14};
    for (size_t i = 0; i < G_N_ELEMENTS(languages); i++) {
        if (dwarf_srclang(unit) == languages[i])
            return true;
    }
    return false;
}

void debug_info_describe_source(DebugInfo *info, uint64_t address, const char *path,
                                SourceEvidence *evidence)
{
    Unit *unit = find_unit(info, address);
    Dwarf_Files *files;
    size_t count;
    if (!unit || dwarf_getsrcfiles(&unit->die, &files, &count) != 0)
        return;
    for (size_t i = 0; i < count && !evidence->has_md5; i++) {
        Dwarf_Word size = 0;
        if (g_strcmp0(whole_path(info, unit, dwarf_filesrc(files, i, NULL, &size)), path) != 0)
            continue;
        evidence->size = size;
        evidence->has_md5 = unit_file_md5(&unit->die, i, evidence->md5);
    }
    if (evidence->has_md5 || !is_c_or_cxx(&unit->die))
        return;
    evidence->definitions = g_array_new(FALSE, FALSE, sizeof(Definition));
    g_array_set_clear_func(evidence->definitions, clear_definition);
    dwarf_getfuncs(&unit->die, add_definition,
                   &(DefinitionSearch){info, unit, path, evidence->definitions}, 0);
}
