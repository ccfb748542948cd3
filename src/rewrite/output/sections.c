#include "rewrite/output/sections.h"

#include "rewrite/elf/origin.h"
#include "rewrite/elf/probes.h"
#include "rewrite/output/debug_info.h"

static bool is_loaded(const Section *section)
{
    return section->header.sh_flags & SHF_ALLOC;
}

SectionNumbers sections_number(const ElfImage *image, size_t *indexes)
{
    SectionNumbers numbers = {indexes, 1};
    for (size_t i = 1; i < image->header.e_shnum; i++) {
        if (is_loaded(&image->sections[i]))
            indexes[i] = numbers.code++;
    }
    return numbers;
}

static void add_old_loaded(const LoadedParts *loaded, const SectionNumbers *numbers,
                           const Section *section, SectionList *list)
{
    const ElfImage *image = loaded->plan->image;
    Elf64_Shdr header = section->header;
    header.sh_addr = headers_new_address(loaded->plan, header.sh_addr);
    if (header.sh_addr != section->header.sh_addr)
        header.sh_offset = headers_offset_of(loaded->plan, loaded->segments, header.sh_addr);
    header.sh_link = numbers->of_old[header.sh_link];
    bool names_section = header.sh_type == SHT_RELA || (header.sh_flags & SHF_INFO_LINK);
    if (names_section && header.sh_info < image->header.e_shnum)
        header.sh_info = numbers->of_old[header.sh_info];

    bool is_replaced = g_str_has_prefix(section->name, ".eh_frame");
    if (is_replaced)
        header.sh_type = SHT_PROGBITS;
    g_autofree char *name = g_strconcat(is_replaced ? ".old" : "", section->name, NULL);
    section_list_add(list, name, header);
}

static void add_new_loaded(const LoadedParts *loaded, const char *name, Span span, uint64_t flags,
                           uint64_t alignment, SectionList *list)
{
    Elf64_Shdr header = {
        .sh_type = SHT_PROGBITS,
        .sh_flags = SHF_ALLOC | flags,
        .sh_addr = span.start,
        .sh_offset = headers_offset_of(loaded->plan, loaded->segments, span.start),
        .sh_size = span_size(span),
        .sh_addralign = alignment,
    };
    if (span_size(span) > 0)
        section_list_add(list, name, header);
}

/* Whether it is written anew, or would be wrong: indexes and links know only of the old code. */
static bool is_left_out(const Section *section)
{
    static const char *const names[] = {
        PROBES_SECTION, ".gnu_debuglink", ".gnu_debugdata", ".gdb_index", ".debug_names", NULL,
    };
    uint32_t type = section->header.sh_type;
    if (type == SHT_STRTAB)
        return !g_str_has_prefix(section->name, ".stab");
    return (type != SHT_PROGBITS && type != SHT_NOTE) || g_strv_contains(names, section->name);
}

static void append_section(SectionList *list, GByteArray *file, const char *name, uint32_t type,
                           const GByteArray *content)
{
    Elf64_Shdr header = {.sh_type = type, .sh_addralign = type == SHT_NOTE ? 4 : 1};
    if (content->len > 0)
        section_list_append(list, file, name, header, content->data, content->len);
}

static void append_old_unloaded(const ElfImage *image, const DebugSections *debug,
                                bool keeps_debug_info, SectionList *list, GByteArray *file)
{
    for (size_t i = 1; i < image->header.e_shnum; i++) {
        const Section *section = &image->sections[i];
        if (is_loaded(section) || is_left_out(section) ||
            debug_info_replaces(debug, section->name) ||
            (!keeps_debug_info && g_str_has_prefix(section->name, ".debug")))
            continue;
        Elf64_Shdr header = section->header;
        header.sh_link = 0;
        Cursor content = image_section_cursor(image, section);
        section_list_append(list, file, section->name, header, content.data, content.size);
    }
}

static void append_unloaded(const NewCode *code, const GArray *runs, SectionList *list,
                            GByteArray *file)
{
    const ElfImage *image = code->program->image;
    g_auto(DebugSections) debug = {0};
    if (runs)
        debug_info_extend(code, runs, &debug);
    append_old_unloaded(image, &debug, runs != NULL, list, file);
    for (DebugSection i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (debug.sections[i])
            append_section(list, file, debug_section_name(i), SHT_PROGBITS, debug.sections[i]);
    }
    if (!runs)
        return;
    g_autoptr(GByteArray) probes = symbols_encode_probes(code);
    append_section(list, file, PROBES_SECTION, SHT_NOTE, probes);
}

void sections_write(const LoadedParts *loaded, const SectionNumbers *numbers, const GArray *runs,
                    GByteArray *file)
{
    const ElfImage *image = loaded->plan->image;
    g_auto(SectionList) list = section_list_new();
    for (size_t i = 1; i < image->header.e_shnum; i++) {
        if (is_loaded(&image->sections[i]))
            add_old_loaded(loaded, numbers, &image->sections[i], &list);
    }
    const UnwindTables *tables = &loaded->tables;
    add_new_loaded(loaded, NEW_CODE_SECTION, loaded->code->span, SHF_EXECINSTR, 1, &list);
    add_new_loaded(loaded, ".gcc_except_table.moved", tables->exception_tables, 0, 1, &list);
    add_new_loaded(loaded, ".eh_frame", tables->frames, 0, 8, &list);
    add_new_loaded(loaded, ".eh_frame_hdr", tables->index, 0, 4, &list);
    add_new_loaded(loaded, ORIGIN_SECTION, loaded->origin, 0, 4, &list);

    append_unloaded(loaded->code, runs, &list, file);
    g_auto(SymbolList) symbols = symbol_list_new();
    symbols_list(loaded->code, loaded->plan, numbers, &symbols);
    symbol_list_finish(&symbols, &list, file);
    section_list_finish(&list, file);
}
