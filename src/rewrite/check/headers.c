#include "rewrite/check/headers.h"

#include "rewrite/elf/names.h"

static bool fault(Checker *checker, const char *detail)
{
    return checker_fault(checker, 0, CHECK_HEADERS, detail);
}

static bool check_file_header(Checker *checker)
{
    const Elf64_Ehdr *old = &checker->old.image->header;
    const Elf64_Ehdr *new = &checker->new.image->header;
    /* Everything up to and including the entry point. */
    return (memcmp(old, new, offsetof(Elf64_Ehdr, e_phoff)) == 0 && old->e_flags == new->e_flags) ||
           fault(checker, "the ELF header has changed");
}

static const Elf64_Phdr *next_load(const ElfImage *image, const Elf64_Phdr *previous)
{
    const Elf64_Phdr *end = image->segments + image->header.e_phnum;
    for (const Elf64_Phdr *next = previous ? previous + 1 : image->segments; next < end; next++) {
        if (next->p_type == PT_LOAD)
            return next;
    }
    return NULL;
}

static bool is_same_load(const Elf64_Phdr *old, const Elf64_Phdr *new)
{
    if (!new || old->p_vaddr != new->p_vaddr || old->p_flags != new->p_flags ||
        new->p_align < old->p_align)
        return false;
    bool holds_only_headers = old->p_offset == 0 && old->p_filesz == old->p_memsz &&
                              new->p_filesz == new->p_memsz &&
                              old->p_filesz < new->p_filesz &&new->p_filesz <= PAGE_BYTES;
    return holds_only_headers || (old->p_filesz == new->p_filesz && old->p_memsz == new->p_memsz);
}

static bool check_loads(Checker *checker)
{
    const ElfImage *rewritten = checker->new.image;
    const Elf64_Phdr *new = NULL;
    for (const Elf64_Phdr *old = NULL; (old = next_load(checker->old.image, old));) {
        new = next_load(rewritten, new);
        if (!is_same_load(old, new))
            return fault(checker, "a segment of the original is loaded differently");
    }
    uint64_t top = checker->old.image->loaded.end;
    while ((new = next_load(rewritten, new))) {
        bool is_code = new->p_flags == (PF_R | PF_X) && checker->new_code.end == 0;
        if ((new->p_flags != PF_R && !is_code) || new->p_filesz != new->p_memsz ||
            new->p_vaddr < align_up(top, PAGE_BYTES))
            return fault(checker, "a new segment can be written, or shares a page with another");
        if (is_code)
            checker->new_code = segment_span(new);
        top = segment_span(new).end;
    }
    return checker->new_code.end > 0 || fault(checker, "there is no segment of new code");
}

/* But for the build id. */
static bool has_same_content(const Checker *checker, Span old, uint64_t address)
{
    const uint8_t *before = image_bytes(checker->old.image, old.start, span_size(old));
    const uint8_t *after = image_bytes(checker->new.image, address, span_size(old));
    Span id = image_build_id(checker->old.image);
    for (uint64_t i = 0; before && after && i < span_size(old); i++) {
        if (before[i] != after[i] && !span_holds(id, old.start + i))
            return false;
    }
    return before && after;
}

static void accept_move(Checker *checker, Span old, uint64_t address)
{
    address_set_add_span(&checker->explained, old);
    if (address != old.start)
        address_set_add_span(&checker->lost, old);
}

static bool is_same_segment(const Checker *checker, const Elf64_Phdr *old, const Elf64_Phdr *new)
{
    const ElfImage *image = checker->new.image;
    if (old->p_type != new->p_type || old->p_flags != new->p_flags)
        return false;
    bool is_in_place = image_bytes(image, new->p_vaddr, new->p_filesz) &&
                       image_offset_of(image, new->p_vaddr) == new->p_offset;
    /* The loader finds its base by this one, and uses that for those that follow. */
    if (old->p_type == PT_PHDR)
        return is_in_place && new->p_offset == image->header.e_phoff &&new - image->segments ==
                                  old - checker->old.image->segments;
    if (old->p_type == PT_GNU_EH_FRAME)
        return true;
    if (image_segment_can_move(checker->old.image, old))
        return is_in_place && old->p_filesz == new->p_filesz &&has_same_content(
                                                   checker, segment_span(old), new->p_vaddr);
    bool is_same_tls = old->p_align == new->p_align && old->p_filesz == new->p_filesz;
    return old->p_vaddr == new->p_vaddr && old->p_memsz == new->p_memsz &&
           (old->p_type != PT_TLS || is_same_tls);
}

static bool check_other_segments(Checker *checker)
{
    const ElfImage *original = checker->old.image;
    const ElfImage *rewritten = checker->new.image;
    const Elf64_Phdr *property = image_segment(original, PT_GNU_PROPERTY);
    g_autofree bool *is_known = g_new0(bool, rewritten->header.e_phnum);
    for (size_t i = 0; i < original->header.e_phnum; i++) {
        const Elf64_Phdr *old = &original->segments[i];
        bool is_found = old->p_type == PT_LOAD ||
                        (old->p_type == PT_NOTE && property && property->p_vaddr == old->p_vaddr &&
                         property->p_filesz == old->p_filesz);
        for (size_t j = 0; old->p_type != PT_LOAD && j < rewritten->header.e_phnum; j++) {
            if (!is_same_segment(checker, old, &rewritten->segments[j]))
                continue;
            is_found = is_known[j] = true;
            if (image_segment_can_move(original, old))
                accept_move(checker, segment_span(old), rewritten->segments[j].p_vaddr);
        }
        if (!is_found)
            return fault(checker, "a program header of the original is missing or has changed");
    }
    size_t indexes = 0;
    for (size_t j = 0; j < rewritten->header.e_phnum; j++) {
        uint32_t type = rewritten->segments[j].p_type;
        if (type == PT_GNU_EH_FRAME ? ++indexes > 1 : !is_known[j] && type != PT_LOAD)
            return fault(checker, "there is a program header that the original lacks");
    }
    return true;
}

static bool is_in_section(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
}

static bool check_symbol(Checker *checker, Elf64_Sym old, Elf64_Sym new)
{
    /* The loader asks only whether a symbol has a section. */
    if (is_in_section(&old) && is_in_section(&new))
        new.st_shndx = old.st_shndx;
    if (ELF64_ST_TYPE(old.st_info) != STT_TLS && is_in_section(&old) &&
        span_holds(checker->old.image->code, old.st_value))
        checker_note_address(checker, old.st_value, new.st_value);
    if (symbol_is_function(&old) && span_holds(checker->old.image->code, old.st_value) &&
        old.st_value != new.st_value) {
        checker->report->patches[PATCH_ADDRESS]++;
        new.st_value = old.st_value;
        new.st_size = old.st_size;
    }
    return memcmp(&old, &new, sizeof old) == 0;
}

static bool check_symbols(Checker *checker, const Section *section, uint64_t address)
{
    Cursor before = image_section_cursor(checker->old.image, section);
    Cursor after = image_cursor(checker->new.image, address);
    for (Elf64_Sym old, new; cursor_symbol(&before, &old);) {
        if (!cursor_symbol(&after, &new) || !check_symbol(checker, old, new))
            return false;
    }
    return true;
}

static bool check_dynamic_tables(Checker *checker)
{
    static const int64_t tags[] = {DT_SYMTAB, DT_STRTAB, DT_HASH,   DT_GNU_HASH,
                                   DT_VERSYM, DT_VERDEF, DT_VERNEED};
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        uint64_t field = image_dynamic_field(checker->old.image, tags[i]);
        uint64_t start = field ? image_u64(checker->old.image, field) : 0;
        const Section *section = image_section_at(checker->old.image, start);
        if (!section || section->header.sh_addr != start)
            continue;
        uint64_t address = image_u64(checker->new.image, field);
        if (tags[i] == DT_SYMTAB ? !check_symbols(checker, section, address)
                                 : !has_same_content(checker, section_span(section), address))
            return fault(checker,
                         "the dynamic symbols, their names or their versions have changed");
        accept_move(checker, section_span(section), address);
        address_set_add_span(&checker->explained, (Span){field, field + sizeof address});
    }
    return true;
}

bool check_headers(Checker *checker)
{
    address_set_add_span(&checker->explained, image_build_id(checker->old.image));
    return check_file_header(checker) && check_loads(checker) && check_other_segments(checker) &&
           check_dynamic_tables(checker);
}
