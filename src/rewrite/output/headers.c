#include "rewrite/output/headers.h"

#include "rewrite/elf/buffer.h"

/* No table or note asks for more. */
enum { TABLE_ALIGNMENT = 8 };

static const int64_t table_tags[] = {DT_HASH,   DT_GNU_HASH, DT_SYMTAB, DT_STRTAB,
                                     DT_VERSYM, DT_VERDEF,   DT_VERNEED};

static const Elf64_Phdr *first_segment(const ElfImage *image)
{
    return image_segment(image, PT_LOAD);
}

/* The section with those that share its program header; empty if it cannot move. */
static Span movable_span(const Program *program, const Section *section)
{
    const ElfImage *image = program->image;
    Span span = section_span(section);
    if (span.end > segment_span(first_segment(image)).end)
        return (Span){0};
    for (size_t i = 0; i < G_N_ELEMENTS(table_tags); i++) {
        if (image_dynamic_value(image, table_tags[i]) == span.start)
            return span;
    }
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_vaddr != span.start || !image_segment_can_move(image, segment))
            continue;
        span.end = MAX(span.end, segment_span(segment).end);
        bool is_free = span.end <= segment_span(first_segment(image)).end &&
                       !address_set_meets(&program->referenced, span);
        return is_free ? span : (Span){0};
    }
    return (Span){0};
}

static bool is_note(const ElfImage *image, Span span)
{
    return image_section_at(image, span.start)->header.sh_type == SHT_NOTE;
}

/* The next address from `address` that is aligned as `old` is. */
static uint64_t place_like(uint64_t address, uint64_t old)
{
    return address + (old - address) % TABLE_ALIGNMENT;
}

/* Displaces sections until the table fits, and the notes after it. Returns the end of the room. */
static uint64_t make_room(const Program *program, HeaderPlan *plan)
{
    const ElfImage *image = program->image;
    uint64_t start = first_segment(image)->p_vaddr;
    uint64_t wanted = plan->end;
    uint64_t passed = start;
    for (size_t i = 0; i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        if (section->header.sh_addr < passed)
            continue;
        Span span = section->header.sh_addr < wanted ? movable_span(program, section) : (Span){0};
        if (span_size(span) == 0)
            return start + MIN(section->header.sh_offset, section->header.sh_addr - start);
        Displaced displaced = {span};
        g_array_append_val(plan->displaced, displaced);
        if (is_note(image, span))
            wanted = place_like(wanted, span.start) + span_size(span);
        passed = span.end;
    }
    return passed;
}

static bool try_plan(const Program *program, size_t new_segments, HeaderPlan *plan)
{
    const ElfImage *image = program->image;
    plan->count = image->header.e_phnum + new_segments + !image_segment(image, PT_GNU_EH_FRAME) -
                  (plan->left_out != NULL);
    plan->end =
        first_segment(image)->p_vaddr + sizeof(Elf64_Ehdr) + plan->count * sizeof(Elf64_Phdr);
    plan->has_two_segments = new_segments > 1;
    g_array_set_size(plan->displaced, 0);
    uint64_t room_end = make_room(program, plan);
    if (room_end < plan->end)
        return false;
    /* Core files and the kernel look for the build id in the first page. */
    for (size_t i = 0; i < plan->displaced->len; i++) {
        Displaced *note = &g_array_index(plan->displaced, Displaced, i);
        uint64_t address = place_like(plan->end, note->old.start);
        if (is_note(image, note->old) && address + span_size(note->old) <= room_end) {
            note->address = address;
            plan->end = address + span_size(note->old);
        }
    }
    return true;
}

static const Elf64_Phdr *find_repeated_note(const ElfImage *image)
{
    const Elf64_Phdr *property = image_segment(image, PT_GNU_PROPERTY);
    for (size_t i = 0; property && i < image->header.e_phnum; i++) {
        const Elf64_Phdr *note = &image->segments[i];
        if (note->p_type == PT_NOTE && note->p_vaddr == property->p_vaddr &&
            note->p_filesz == property->p_filesz)
            return note;
    }
    return NULL;
}

bool headers_plan(const Program *program, HeaderPlan *plan, GError **error)
{
    const ElfImage *image = program->image;
    *plan = (HeaderPlan){image, g_array_new(FALSE, FALSE, sizeof(Displaced))};
    const Elf64_Phdr *first = first_segment(image);
    if (first->p_offset != 0 || first->p_filesz != first->p_memsz || first->p_filesz == 0)
        return fail(error, ERROR_UNSUPPORTED, "it does not load its own headers, as programs do");
    if (try_plan(program, 2, plan))
        return true;
    plan->left_out = find_repeated_note(image);
    return try_plan(program, 2, plan) || try_plan(program, 1, plan) ||
           fail(error, ERROR_UNSUPPORTED, "it has no room for another program header");
}

void headers_plan_clear(HeaderPlan *plan)
{
    g_clear_pointer(&plan->displaced, g_array_unref);
}

uint64_t headers_new_address(const HeaderPlan *plan, uint64_t address)
{
    for (size_t i = 0; i < plan->displaced->len; i++) {
        const Displaced *displaced = &g_array_index(plan->displaced, Displaced, i);
        if (span_holds(displaced->old, address))
            return displaced->address + (address - displaced->old.start);
    }
    return address;
}

static void repoint_dynamic_tags(const HeaderPlan *plan, GByteArray *file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table_tags); i++) {
        uint64_t field = image_dynamic_field(plan->image, table_tags[i]);
        if (!field || !image_bytes(plan->image, field, 8))
            continue;
        uint64_t address = headers_new_address(plan, image_u64(plan->image, field));
        memcpy(file->data + image_offset_of(plan->image, field), &address, sizeof address);
    }
}

void headers_displace(HeaderPlan *plan, uint64_t base, GByteArray *data, GByteArray *file)
{
    if (plan->displaced->len == 0)
        return;
    Displaced *all = (Displaced *)plan->displaced->data;
    Span vacated = {all[0].old.start, all[plan->displaced->len - 1].old.end};
    uint8_t *place = file->data + image_offset_of(plan->image, vacated.start);
    g_autofree uint8_t *kept = g_memdup2(place, span_size(vacated));
    memset(place, 0, span_size(vacated));
    for (Displaced *next = all; next < all + plan->displaced->len; next++) {
        const uint8_t *bytes = kept + (next->old.start - vacated.start);
        if (next->address) {
            memcpy(file->data + (next->address - first_segment(plan->image)->p_vaddr), bytes,
                   span_size(next->old));
            continue;
        }
        next->address = place_like(base + data->len, next->old.start);
        fill_to(data, next->address - base, 0);
        put_bytes(data, bytes, span_size(next->old));
    }
    repoint_dynamic_tags(plan, file);
}

uint64_t headers_offset_of(const HeaderPlan *plan, const GArray *added, uint64_t address)
{
    const Elf64_Phdr *holder = first_segment(plan->image);
    for (size_t i = 0; i < added->len; i++) {
        if (g_array_index(added, Elf64_Phdr, i).p_vaddr <= address)
            holder = &g_array_index(added, Elf64_Phdr, i);
    }
    return holder->p_offset + (address - holder->p_vaddr);
}

static void point_at(const HeaderPlan *plan, const GArray *added, Span span, Elf64_Phdr *segment)
{
    segment->p_offset = headers_offset_of(plan, added, span.start);
    segment->p_vaddr = segment->p_paddr = span.start;
    segment->p_filesz = segment->p_memsz = span_size(span);
}

static Elf64_Phdr update_segment(const HeaderPlan *plan, const GArray *added, const Elf64_Phdr *old)
{
    const Elf64_Phdr *first = first_segment(plan->image);
    Elf64_Phdr segment = *old;
    uint64_t address = headers_new_address(plan, old->p_vaddr);
    uint64_t table = first->p_vaddr + sizeof(Elf64_Ehdr);
    if (old == first)
        segment.p_filesz = segment.p_memsz = MAX(old->p_filesz, plan->end - old->p_vaddr);
    else if (old->p_type == PT_PHDR)
        point_at(plan, added, (Span){table, table + plan->count * sizeof segment}, &segment);
    else if (address != old->p_vaddr)
        point_at(plan, added, (Span){address, address + old->p_filesz}, &segment);
    return segment;
}

void headers_write(const HeaderPlan *plan, const GArray *added, Span index, GByteArray *file)
{
    const ElfImage *image = plan->image;
    Elf64_Phdr index_segment = {.p_type = PT_GNU_EH_FRAME, .p_flags = PF_R, .p_align = 4};
    point_at(plan, added, index, &index_segment);
    g_autoptr(GArray) table = g_array_new(FALSE, FALSE, sizeof(Elf64_Phdr));
    size_t after_loads = 0;
    for (const Elf64_Phdr *old = image->segments; old < image->segments + image->header.e_phnum;
         old++) {
        if (old == plan->left_out)
            continue;
        Elf64_Phdr segment =
            old->p_type == PT_GNU_EH_FRAME ? index_segment : update_segment(plan, added, old);
        g_array_append_val(table, segment);
        if (old->p_type == PT_LOAD)
            after_loads = table->len;
    }
    if (!image_segment(image, PT_GNU_EH_FRAME))
        g_array_append_val(table, index_segment);
    g_array_insert_vals(table, after_loads, added->data, added->len);

    Elf64_Ehdr header = image->header;
    header.e_phoff = sizeof header;
    header.e_phnum = table->len;
    memcpy(file->data, &header, sizeof header);
    memcpy(file->data + sizeof header, table->data, table->len * sizeof(Elf64_Phdr));
}
