#include "rewrite/output/debug_scopes.h"

#include "base/order.h"
#include "rewrite/elf/buffer.h"

enum { DEEPEST_NESTING = 256 };

/* A declaration names a function. The other two kinds refer to one, and have code. */
enum { KIND_UNIT = 1, KIND_DECLARATION, KIND_MANGLED_DECLARATION, KIND_FUNCTION, KIND_INLINED };

typedef struct {
    ScopeWriter *writer;
    size_t start;             /* of the unit in .debug_info */
    GHashTable *declarations; /* the original's entry that has the name, to the offset of ours */
    GByteArray *functions;    /* they follow the declarations */
} UnitWriter;

static void write_abbreviations(GByteArray *out)
{
    /* clang-format off */
    static const uint8_t table[] = {
        KIND_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
            DW_AT_producer, DW_FORM_string,  DW_AT_name, DW_FORM_string,
            DW_AT_comp_dir, DW_FORM_string,  DW_AT_language, DW_FORM_udata,
            DW_AT_low_pc, DW_FORM_addr,  DW_AT_ranges, DW_FORM_sec_offset,
            DW_AT_stmt_list, DW_FORM_sec_offset,  0, 0,
        KIND_DECLARATION, DW_TAG_subprogram, DW_CHILDREN_no,
            DW_AT_name, DW_FORM_string,  DW_AT_decl_file, DW_FORM_udata,
            DW_AT_decl_line, DW_FORM_udata,  DW_AT_inline, DW_FORM_data1,  0, 0,
        KIND_MANGLED_DECLARATION, DW_TAG_subprogram, DW_CHILDREN_no,
            DW_AT_name, DW_FORM_string,  DW_AT_decl_file, DW_FORM_udata,
            DW_AT_decl_line, DW_FORM_udata,  DW_AT_inline, DW_FORM_data1,
            DW_AT_linkage_name, DW_FORM_string,  0, 0,
        KIND_FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes,
            DW_AT_abstract_origin, DW_FORM_ref4,  DW_AT_ranges, DW_FORM_sec_offset,  0, 0,
        KIND_INLINED, DW_TAG_inlined_subroutine, DW_CHILDREN_yes,
            DW_AT_abstract_origin, DW_FORM_ref4,  DW_AT_ranges, DW_FORM_sec_offset,
            DW_AT_call_file, DW_FORM_udata,  DW_AT_call_line, DW_FORM_udata,  0, 0,
        0,
    };
    /* clang-format on */
    put_bytes(out, table, sizeof table);
}

static int by_original(const void *left, const void *right)
{
    const OriginRun *first = left;
    const OriginRun *second = right;
    return larger_first(second->last_original, first->last_original)
               ?: larger_first(second->original, first->original);
}

ScopeWriter debug_scopes_start(const GArray *runs, GByteArray *info, GByteArray *abbrev,
                               GByteArray *ranges)
{
    ScopeWriter writer = {g_array_copy((GArray *)runs), info, ranges, abbrev->len};
    g_array_sort(writer.runs, by_original);
    write_abbreviations(abbrev);
    return writer;
}

void debug_scopes_clear(ScopeWriter *writer)
{
    g_clear_pointer(&writer->runs, g_array_unref);
}

static void translate_span(const ScopeWriter *writer, Span old, GArray *spans)
{
    const OriginRun *runs = (const OriginRun *)writer->runs->data;
    size_t index = COUNT_LEADING(i, writer->runs->len, runs[i].last_original < old.start);
    for (; index < writer->runs->len && runs[index].original < old.end; index++) {
        const OriginRun *run = &runs[index];
        Span span = {
            run->address + (MAX(old.start, run->original) - run->original),
            run->address + (old.end > run->last_original ? run->size : old.end - run->original),
        };
        g_array_append_val(spans, span);
    }
}

DEFINE_ASCENDING(by_start, Span, start)

GArray *debug_scopes_translate(const ScopeWriter *writer, Dwarf_Die *entry)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
    Dwarf_Addr base;
    Span old;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &old.start, &old.end)) > 0;) {
        /* Linkers put the code that they discard at 0 or 1. */
        if (old.start > 1 && old.start < old.end)
            translate_span(writer, old, spans);
    }
    g_array_sort(spans, by_start);
    Span *all = (Span *)spans->data;
    size_t kept = 0;
    for (size_t i = 0; i < spans->len; i++) {
        if (kept > 0 && all[i].start <= all[kept - 1].end)
            all[kept - 1].end = MAX(all[kept - 1].end, all[i].end);
        else
            all[kept++] = all[i];
    }
    return g_array_set_size(spans, kept);
}

static size_t write_ranges(ScopeWriter *writer, const GArray *spans)
{
    size_t offset = writer->ranges->len;
    put_bytes(writer->ranges, spans->data, spans->len * sizeof(Span));
    put_bytes(writer->ranges, &(Span){0}, sizeof(Span));
    return offset;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) == 0 ? number
                                                                                        : 0;
}

/* Its number in our line table; 0, for none, if the attribute counts another unit's files. */
static Dwarf_Word file_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    bool is_known = dwarf_attr_integrate(entry, name, &attribute) && attribute.cu == entry->cu;
    return is_known ? number_of(entry, name) + 1 : 0;
}

/* Returns the offset of its declaration in the unit, or 0 if it has no name. */
static size_t declare(UnitWriter *unit, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin = *entry;
    dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), &origin);
    size_t offset = GPOINTER_TO_SIZE(g_hash_table_lookup(unit->declarations, origin.addr));
    const char *mangled = text_of(entry, DW_AT_linkage_name);
    const char *name = text_of(entry, DW_AT_name) ?: mangled;
    if (offset || !name)
        return offset;

    GByteArray *out = unit->writer->info;
    offset = out->len - unit->start;
    g_hash_table_insert(unit->declarations, origin.addr, GSIZE_TO_POINTER(offset));
    Dwarf_Word file = file_of(entry, DW_AT_decl_file);
    put_u8(out, mangled ? KIND_MANGLED_DECLARATION : KIND_DECLARATION);
    put_string(out, name);
    put_varint(out, file);
    put_varint(out, file ? number_of(entry, DW_AT_decl_line) : 0);
    put_u8(out, DW_INL_inlined);
    if (mangled)
        put_string(out, mangled);
    return offset;
}

/* Writes the entry, if it has new code, and the calls that are inlined in it. */
static void write_scope(UnitWriter *unit, Dwarf_Die *entry, size_t depth)
{
    int tag = dwarf_tag(entry);
    bool is_written = tag == DW_TAG_inlined_subroutine || depth == 0;
    if (is_written) {
        g_autoptr(GArray) spans = debug_scopes_translate(unit->writer, entry);
        size_t declaration = spans->len > 0 ? declare(unit, entry) : 0;
        if (!declaration)
            return;
        put_u8(unit->functions, depth == 0 ? KIND_FUNCTION : KIND_INLINED);
        put_u32(unit->functions, declaration);
        put_u32(unit->functions, write_ranges(unit->writer, spans));
        if (depth > 0) {
            put_varint(unit->functions, file_of(entry, DW_AT_call_file));
            put_varint(unit->functions, number_of(entry, DW_AT_call_line));
        }
    } else if (tag != DW_TAG_lexical_block) {
        return;
    }
    Dwarf_Die child;
    bool has_more = depth < DEEPEST_NESTING && dwarf_child(entry, &child) == 0;
    for (; has_more; has_more = dwarf_siblingof(&child, &child) == 0)
        write_scope(unit, &child, depth + 1);
    if (is_written)
        put_u8(unit->functions, 0);
}

/* A function may stand in a namespace, a class or another function. */
static void write_functions(UnitWriter *unit, Dwarf_Die *parent, size_t depth)
{
    Dwarf_Die child;
    bool has_more = depth < DEEPEST_NESTING && dwarf_child(parent, &child) == 0;
    for (; has_more; has_more = dwarf_siblingof(&child, &child) == 0) {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            write_scope(unit, &child, 0);
        write_functions(unit, &child, depth + 1);
    }
}

void debug_scopes_write_unit(ScopeWriter *writer, Dwarf_Die *unit, const GArray *spans,
                             size_t lines)
{
    g_autoptr(GHashTable) declarations = g_hash_table_new(NULL, NULL);
    g_autoptr(GByteArray) functions = g_byte_array_new();
    GByteArray *out = writer->info;
    UnitWriter unit_writer = {writer, out->len, declarations, functions};
    size_t content = begin_length(out);
    put_number(out, 4, 2);
    put_u32(out, writer->abbreviations);
    put_u8(out, sizeof(uint64_t));

    put_u8(out, KIND_UNIT);
    put_string(out, text_of(unit, DW_AT_producer) ?: "perfsmith");
    put_string(out, text_of(unit, DW_AT_name) ?: "moved code");
    put_string(out, text_of(unit, DW_AT_comp_dir) ?: ".");
    put_varint(out, number_of(unit, DW_AT_language) ?: DW_LANG_C99);
    put_u64(out, 0);
    put_u32(out, write_ranges(writer, spans));
    put_u32(out, lines);

    write_functions(&unit_writer, unit, 0);
    put_bytes(out, functions->data, functions->len);
    put_u8(out, 0);
    end_length(out, content);
}
