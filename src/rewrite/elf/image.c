#include "rewrite/elf/image.h"

#include "base/file.h"
#include "base/order.h"

/* Linkers make about 15. Look-ups by address try them in turn. */
enum { MOST_SEGMENTS = 256 };

static bool file_holds(const ElfImage *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset;
}

static bool fail_cut_short(GError **error, const char *what)
{
    return fail(error, ERROR_CORRUPT, "it is cut short or damaged: %s lies past its end", what);
}

static bool read_header(ElfImage *image, GError **error)
{
    if (image->size < SELFMAG || memcmp(image->bytes, ELFMAG, SELFMAG) != 0)
        return fail(error, ERROR_UNSUPPORTED, "it is not an ELF file");
    if (image->size < sizeof image->header)
        return fail_cut_short(error, "the ELF header");
    memcpy(&image->header, image->bytes, sizeof image->header);
    const Elf64_Ehdr *header = &image->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(error, ERROR_UNSUPPORTED, "it is for another machine");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return fail(error, ERROR_UNSUPPORTED, "it is not an ELF executable or shared library");
    if (header->e_shnum == 0)
        return fail(error, ERROR_UNSUPPORTED,
                    "it has no section headers, so it is probably packed; unpack it first");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_shentsize != sizeof(Elf64_Shdr) ||
        header->e_phnum > MOST_SEGMENTS || header->e_shnum >= SHN_LORESERVE / 2 ||
        header->e_shstrndx >= header->e_shnum)
        return fail(error, ERROR_CORRUPT, "its ELF header is damaged");
    if (!file_holds(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)))
        return fail_cut_short(error, "the program header table");
    if (!file_holds(image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return fail_cut_short(error, "the section header table");
    return true;
}

static bool read_segments(ElfImage *image, GError **error)
{
    size_t count = image->header.e_phnum;
    image->segments = g_memdup2(image->bytes + image->header.e_phoff, count * sizeof(Elf64_Phdr));
    bool has_loadable = false;
    uint64_t file_end = 0;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_filesz > 0 && !file_holds(image, segment->p_offset, segment->p_filesz))
            return fail_cut_short(error, "a segment");
        if (segment->p_vaddr >= ADDRESS_LIMIT ||
            segment->p_memsz >= ADDRESS_LIMIT - segment->p_vaddr)
            return fail(error, ERROR_LIMIT, "it has addresses above 2 GiB");
        if (segment->p_filesz > segment->p_memsz || segment->p_vaddr < image->loaded.end ||
            (segment->p_vaddr - segment->p_offset) % PAGE_BYTES != 0)
            return fail(error, ERROR_CORRUPT, "its segments overlap or cannot be loaded");
        if (segment->p_filesz > 0 && segment->p_offset < file_end)
            return fail(error, ERROR_UNSUPPORTED, "its segments are out of order in the file");
        file_end = segment->p_filesz > 0 ? segment->p_offset + segment->p_filesz : file_end;
        if (!has_loadable)
            image->loaded.start = segment->p_vaddr;
        image->loaded.end = segment->p_vaddr + segment->p_memsz;
        has_loadable = true;
    }
    return has_loadable || fail(error, ERROR_CORRUPT, "it has no segment to load");
}

static int by_address(const void *left, const void *right)
{
    return larger_first((*(const Section *const *)right)->header.sh_addr,
                        (*(const Section *const *)left)->header.sh_addr);
}

static bool map_section(ElfImage *image, Section *section, GError **error)
{
    const Elf64_Shdr *header = &section->header;
    if (header->sh_type == SHT_NOBITS || header->sh_size == 0)
        return true;
    if (!file_holds(image, header->sh_offset, header->sh_size))
        return fail_cut_short(error, "a section");
    if (!(header->sh_flags & SHF_ALLOC))
        return true;
    if (image_bytes(image, header->sh_addr, header->sh_size) != image->bytes + header->sh_offset)
        return fail(error, ERROR_CORRUPT, "its section headers disagree with its segments");
    g_ptr_array_add(image->mapped, section);
    return true;
}

static bool order_sections(ElfImage *image, GError **error)
{
    g_ptr_array_sort(image->mapped, by_address);
    uint64_t end = 0;
    for (size_t i = 0; i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        Span span = section_span(section);
        if (span.start < end)
            return fail(error, ERROR_CORRUPT, "its sections overlap");
        end = span.end;
        if (section_is_code(section))
            image->code = (Span){image->code.end ? image->code.start : span.start, span.end};
    }
    return true;
}

static bool read_sections(ElfImage *image, GError **error)
{
    size_t count = image->header.e_shnum;
    image->sections = g_new0(Section, count);
    for (size_t i = 0; i < count; i++) {
        Section *section = &image->sections[i];
        memcpy(&section->header, image->bytes + image->header.e_shoff + i * sizeof(Elf64_Shdr),
               sizeof(Elf64_Shdr));
        if (!map_section(image, section, error))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        Section *section = &image->sections[i];
        section->name = image_string(image, image->header.e_shstrndx, section->header.sh_name);
        if (!section->name || section->header.sh_link >= count)
            return fail(error, ERROR_CORRUPT, "its section headers are damaged");
    }
    return order_sections(image, error);
}

ElfImage *image_parse(GBytes *content, GError **error)
{
    g_autoptr(ElfImage) image = g_new0(ElfImage, 1);
    image->content = g_bytes_ref(content);
    image->bytes = g_bytes_get_data(content, &image->size);
    image->mapped = g_ptr_array_new();
    if (!read_header(image, error) || !read_segments(image, error) || !read_sections(image, error))
        return NULL;
    return g_steal_pointer(&image);
}

ElfImage *image_open(const char *path, GError **error)
{
    g_autoptr(GBytes) content = file_map(path, error);
    if (!content)
        return NULL;
    ElfImage *image = image_parse(content, error);
    if (!image)
        g_prefix_error(error, "%s: ", path);
    return image;
}

void image_close(ElfImage *image)
{
    g_ptr_array_unref(image->mapped);
    g_free(image->sections);
    g_free(image->segments);
    g_bytes_unref(image->content);
    g_free(image);
}

Cursor image_cursor(const ElfImage *image, uint64_t address)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !span_holds(segment_span(segment), address))
            continue;
        return cursor_over(image->bytes + segment->p_offset + (address - segment->p_vaddr),
                           segment_span(segment).end - address);
    }
    return (Cursor){.data = image->bytes, .failed = true};
}

uint64_t image_address_of(const ElfImage *image, const Cursor *cursor)
{
    uint64_t offset = (uint64_t)(cursor->data - image->bytes);
    for (size_t i = 0; !cursor->failed && i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
            return segment->p_vaddr + (offset - segment->p_offset) + cursor->position;
    }
    return 0;
}

const uint8_t *image_bytes(const ElfImage *image, uint64_t address, uint64_t size)
{
    Cursor cursor = image_cursor(image, address);
    return cursor_take(&cursor, size);
}

uint64_t image_u64(const ElfImage *image, uint64_t address)
{
    Cursor cursor = image_cursor(image, address);
    return cursor_u64(&cursor);
}

int32_t image_s32(const ElfImage *image, uint64_t address)
{
    Cursor cursor = image_cursor(image, address);
    return (int32_t)cursor_u32(&cursor);
}

const Elf64_Phdr *image_segment(const ElfImage *image, uint32_t type)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    }
    return NULL;
}

const Section *image_section(const ElfImage *image, const char *name)
{
    for (size_t i = 0; i < image->header.e_shnum; i++) {
        if (g_str_equal(image->sections[i].name, name))
            return &image->sections[i];
    }
    return NULL;
}

const Section *image_section_of_type(const ElfImage *image, uint32_t type)
{
    for (size_t i = 0; i < image->header.e_shnum; i++) {
        if (image->sections[i].header.sh_type == type)
            return &image->sections[i];
    }
    return NULL;
}

const Section *image_section_at(const ElfImage *image, uint64_t address)
{
    const Section *const *mapped = (const Section *const *)image->mapped->pdata;
    size_t before = COUNT_LEADING(i, image->mapped->len, mapped[i]->header.sh_addr <= address);
    if (before == 0 || !span_holds(section_span(mapped[before - 1]), address))
        return NULL;
    return mapped[before - 1];
}

Cursor image_section_cursor(const ElfImage *image, const Section *section)
{
    if (!section || section->header.sh_type == SHT_NOBITS || section->header.sh_size == 0)
        return cursor_over(NULL, 0);
    return cursor_over(image->bytes + section->header.sh_offset, section->header.sh_size);
}

const char *image_string(const ElfImage *image, size_t section, uint64_t offset)
{
    if (section >= image->header.e_shnum || image->sections[section].header.sh_type != SHT_STRTAB)
        return NULL;
    Cursor strings = image_section_cursor(image, &image->sections[section]);
    return cursor_seek(&strings, offset) ? cursor_string(&strings) : NULL;
}

uint64_t image_dynamic_field(const ElfImage *image, int64_t tag)
{
    const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);
    if (!segment)
        return 0;
    Cursor entries = image_cursor(image, segment->p_vaddr);
    for (int64_t found; (found = (int64_t)cursor_u64(&entries)) != DT_NULL; cursor_u64(&entries)) {
        if (found == tag)
            return segment->p_vaddr + entries.position;
    }
    return 0;
}

uint64_t image_dynamic_value(const ElfImage *image, int64_t tag)
{
    uint64_t field = image_dynamic_field(image, tag);
    return field ? image_u64(image, field) : 0;
}

static void skip_padding(Cursor *notes)
{
    cursor_seek(notes, MIN(align_up(notes->position, 4), notes->size));
}

bool cursor_note(Cursor *notes, Note *note)
{
    uint32_t owner_size = cursor_u32(notes);
    uint32_t content_size = cursor_u32(notes);
    note->type = cursor_u32(notes);
    Cursor owner = cursor_slice(notes, owner_size);
    note->owner = cursor_string(&owner) ?: "";
    skip_padding(notes);
    note->content = cursor_slice(notes, content_size);
    skip_padding(notes);
    return !notes->failed;
}

Span image_build_id(const ElfImage *image)
{
    for (size_t i = 0; i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        if (section->header.sh_type != SHT_NOTE)
            continue;
        Cursor notes = image_section_cursor(image, section);
        for (Note note; cursor_note(&notes, &note);) {
            uint64_t start = section->header.sh_addr + (note.content.data - notes.data);
            if (note.type == NT_GNU_BUILD_ID && g_str_equal(note.owner, ELF_NOTE_GNU))
                return (Span){start, start + note.content.size};
        }
    }
    return (Span){0};
}

bool image_segment_can_move(const ElfImage *image, const Elf64_Phdr *segment)
{
    Cursor rest = image_cursor(image, segment->p_vaddr);
    Cursor notes = cursor_slice(&rest, segment->p_filesz);
    if (notes.failed || notes.size == 0)
        return false;
    if (segment->p_type != PT_NOTE && segment->p_type != PT_GNU_PROPERTY)
        return segment->p_type == PT_INTERP;
    for (Note note; cursor_left(&notes) > 0;) {
        if (!cursor_note(&notes, &note) ||
            !(g_str_equal(note.owner, ELF_NOTE_GNU) || g_str_equal(note.owner, "FDO")))
            return false;
    }
    return true;
}
