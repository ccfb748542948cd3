#include "rewrite/output/link.h"

#include "rewrite/elf/origin.h"
#include "rewrite/output/encode.h"
#include "rewrite/output/patches.h"
#include "rewrite/output/sections.h"

/*
 * perf finds lines and instructions only where addresses and file offsets differ as they do in the
 * first segment. That takes as much padding as the file has .bss, so it is done up to this much.
 */
enum { MOST_PADDING = 512 << 10 };

typedef struct {
    const LinkInput *input;
    const ElfImage *image;
    GByteArray *file;
    GArray *added; /* of Elf64_Phdr: the new segments */
    uint64_t top;  /* the first address that is free */
} Linker;

uint64_t link_counters_size(const GPtrArray *bodies)
{
    uint64_t size = COUNTERS_OFFSET;
    for (size_t i = 0; i < bodies->len; i++) {
        const Body *body = bodies->pdata[i];
        size += body ? body->blocks->len * COUNTERS_PER_BLOCK * sizeof(uint64_t) : 0;
    }
    return align_up(size, PAGE_BYTES);
}

static void copy_loaded_bytes(Linker *linker)
{
    const ElfImage *image = linker->image;
    uint64_t end = 0;
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_filesz > 0)
            end = segment->p_offset + segment->p_filesz;
    }
    put_bytes(linker->file, image->bytes, end);
    pad_to_multiple(linker->file, PAGE_BYTES);
    linker->top = align_up(MAX(image->loaded.end, image->loaded.start + end), PAGE_BYTES);
    uint64_t like_first = linker->top - image->loaded.start;
    if (like_first - linker->file->len <= MOST_PADDING)
        fill_to(linker->file, like_first, 0);
}

static void add_segment(Linker *linker, uint32_t flags, const GByteArray *content)
{
    pad_to_multiple(linker->file, PAGE_BYTES);
    Elf64_Phdr segment = {
        .p_type = PT_LOAD,
        .p_flags = flags,
        .p_offset = linker->file->len,
        .p_vaddr = linker->top,
        .p_paddr = linker->top,
        .p_filesz = content->len,
        .p_memsz = content->len,
        .p_align = PAGE_BYTES,
    };
    g_array_append_val(linker->added, segment);
    put_bytes(linker->file, content->data, content->len);
    linker->top = align_up(linker->top + content->len, PAGE_BYTES);
}

/* They get a segment or else start `text`, which then has the routine that maps them. */
static Counters add_counters(Linker *linker, const HeaderPlan *plan, GByteArray *text)
{
    fill_to(text, link_counters_size(linker->input->bodies), 0);
    Span memory = {linker->top, linker->top + text->len};
    if (plan->has_two_segments) {
        add_segment(linker, PF_R | PF_W, text);
        g_byte_array_set_size(text, 0);
    }
    counter_code_write_setup(text, linker->top, memory, linker->input->counters_path);
    return (Counters){memory, .setup = memory.end};
}

/* With the old one, perf and debuginfod would take the original's tables for this file's. */
static void write_build_id(const Linker *linker, const char *identity, const GByteArray *text)
{
    Span id = image_build_id(linker->image);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)identity, -1);
    g_checksum_update(checksum, text->data, text->len);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    if (span_size(id) > 0)
        memcpy(linker->file->data + image_offset_of(linker->image, id.start), digest,
               MIN(size, span_size(id)));
}

/* Adds the segments of the code in `text`, and of the data that follows from it. */
static LoadedParts add_code_and_data(Linker *linker, const NewCode *code, HeaderPlan *plan,
                                     const GByteArray *origin, GByteArray *text)
{
    bool is_apart = plan->has_two_segments && !linker->input->counters_path;
    g_autoptr(GByteArray) data = is_apart ? g_byte_array_new() : g_byte_array_ref(text);
    if (is_apart)
        add_segment(linker, PF_R | PF_X, text);
    LoadedParts parts = {code, plan, linker->added, unwind_tables_write(code, linker->top, data)};
    /* Not first: llvm-strip 14 misaligns a segment that starts where PT_INTERP does. */
    headers_displace(plan, linker->top, data, linker->file);
    pad_to_multiple(data, 4);
    parts.origin = (Span){linker->top + data->len, linker->top + data->len + origin->len};
    put_bytes(data, origin->data, origin->len);
    bool has_counters = linker->input->counters_path && !plan->has_two_segments;
    add_segment(linker, PF_R | (is_apart ? 0 : PF_X) | (has_counters ? PF_W : 0), data);
    headers_write(plan, linker->added, parts.tables.index, linker->file);
    return parts;
}

GBytes *link_file(const LinkInput *input, GError **error)
{
    const ElfImage *image = input->program->image;
    bool counts = input->counters_path != NULL;
    g_auto(HeaderPlan) plan = {0};
    if (!headers_plan(input->program, &plan, error))
        return NULL;
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_autoptr(GByteArray) text = g_byte_array_new();
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(Elf64_Phdr));
    Linker linker = {input, image, file, added};
    copy_loaded_bytes(&linker);
    Counters counters = counts ? add_counters(&linker, &plan, text) : (Counters){0};

    g_autoptr(NewCode) code = new_code_place(input->program, input->bodies, input->layout,
                                             linker.top + text->len, counts);
    /* The unwind tables take less room than the file and the new code together. */
    if (code->span.end + span_size(code->span) + linker.file->len >= ADDRESS_LIMIT) {
        set_error(error, ERROR_LIMIT, "it would have addresses above 2 GiB");
        return NULL;
    }
    g_autofree size_t *indexes = g_new0(size_t, image->header.e_shnum);
    SectionNumbers numbers = sections_number(image, indexes);
    symbols_renumber(image, &numbers, file);
    patch_addresses(code, numbers.code, file);
    encode_new_code(code, file, &counters, linker.top, text);
    patch_control_flow(code, input->is_hot, file);
    g_autofree char *identity = origin_identity_of(image);
    write_build_id(&linker, identity, text);

    g_autoptr(GArray) runs = counts ? NULL : new_code_runs(code);
    g_autoptr(GByteArray) origin = counts ? g_byte_array_new() : origin_encode(identity, runs);
    LoadedParts loaded = add_code_and_data(&linker, code, &plan, origin, text);
    sections_write(&loaded, &numbers, runs, file);
    return g_byte_array_free_to_bytes(g_steal_pointer(&file));
}
