#include "rewrite/check/patches.h"

#include "rewrite/check/operands.h"
#include "rewrite/elf/relocations.h"

enum { ENTRY_JUMP_BYTES = 5, CHUNK_BYTES = 256 };

/* Returns the bytes of the jump; empty if the function has none. */
static Span explain_entry_jump(Checker *checker, Span code)
{
    Decoded first = decode_at(checker->old.image, code.start);
    uint64_t start = first.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? first.span.end : code.start;
    Span bytes = {start, start + ENTRY_JUMP_BYTES};
    if (start >= code.end || !checker_bytes_differ(checker, bytes))
        return (Span){0};
    Decoded jump = decode_at(checker->new.image, start);
    if (jump.kind != KIND_JUMP || jump.bytes[0] != 0xe9)
        return (Span){0};
    checker_explain(checker, bytes, PATCH_ENTRY_JUMP);
    address_set_add(&checker->entry_jumps, start);
    address_set_add_span(&checker->lost, (Span){start + 1, bytes.end});
    checker_add_edge(checker, start, start, start, CHECK_ENTRY_JUMP);
    return bytes;
}

static void explain_instruction(Checker *checker, const Decoded *old)
{
    if (!old->is_branch) {
        if (operands_match(checker, old, old->span.start))
            checker_explain(checker, old->span, PATCH_ADDRESS);
        return;
    }
    Decoded new = decode_at(checker->new.image, old->span.start);
    if (old->kind == KIND_OTHER ||
        checker_bytes_differ(checker, (Span){old->span.start, old->distance.start}))
        return;
    checker_explain(checker, old->distance, PATCH_BRANCH);
    checker_add_edge(checker, old->target, new.target, old->target,
                     old->kind == KIND_CALL ? CHECK_CALL_TARGET : CHECK_BRANCH_TARGET);
}

static void explain_function(Checker *checker, Span code)
{
    if (!checker_bytes_differ(checker, code))
        return;
    Span jump = explain_entry_jump(checker, code);
    Span rest = {MAX(code.start, jump.end), code.end};
    if (rest.start >= rest.end || !checker_bytes_differ(checker, rest))
        return;
    g_autoptr(GArray) function = decode_whole(checker->old.image, code);
    for (size_t i = 0; function && i < function->len; i++) {
        const Decoded *old = &g_array_index(function, Decoded, i);
        if (old->span.start >= rest.start && checker_bytes_differ(checker, old->span))
            explain_instruction(checker, old);
    }
}

static void explain_pointer(Checker *checker, uint64_t field, uint64_t old, uint64_t new,
                            size_t size)
{
    checker_note_address(checker, old, new);
    if (old != new)
        checker_explain(checker, (Span){field, field + size}, PATCH_ADDRESS);
}

static void explain_relocations(Checker *checker)
{
    for (size_t i = 0; i < checker->relocations->len; i++) {
        const Relocation *relocation = &g_array_index(checker->relocations, Relocation, i);
        uint64_t field = relocation->addend_field;
        if (relocation_is_pointer(relocation) &&
            span_holds(checker->old.image->code, relocation->addend))
            explain_pointer(checker, field, relocation->addend,
                            image_u64(checker->new.image, field), 8);
    }
}

/* The addresses of functions that the linker has listed. Those of labels are table slots. */
static void explain_absolute_fields(Checker *checker, Span data)
{
    for (uint64_t field = data.start; field < data.end; field++) {
        if (!address_set_has(&checker->absolute_fields, field))
            continue;
        uint32_t old = (uint32_t)image_s32(checker->old.image, field);
        const FrameRange *frame = frames_find(&checker->old.frames, old);
        if (frame && frame->code.start == old)
            explain_pointer(checker, field, old, (uint32_t)image_s32(checker->new.image, field), 4);
    }
}

void check_patches(Checker *checker)
{
    const ElfImage *image = checker->old.image;
    const GArray *frames = checker->old.frames.by_start;
    for (size_t i = 0; i < frames->len; i++) {
        Span code = g_array_index(frames, FrameRange, i).code;
        if (section_is_code(image_section_at(image, code.start)))
            explain_function(checker, code);
    }
    explain_relocations(checker);
    for (size_t i = 0; !image_is_position_independent(image) && i < image->mapped->len; i++) {
        const Section *section = image->mapped->pdata[i];
        if (!section_is_code(section) && checker_bytes_differ(checker, section_span(section)))
            explain_absolute_fields(checker, section_span(section));
    }
}

/* The headers, and what has made way for them, end where the first other section starts. */
static uint64_t find_end_of_headers(const Checker *checker)
{
    const ElfImage *image = checker->old.image;
    for (size_t i = 0; i < image->mapped->len; i++) {
        uint64_t start = section_span(image->mapped->pdata[i]).start;
        if (!address_set_has(&checker->explained, start))
            return start;
    }
    return image->loaded.start;
}

static bool may_differ(const Checker *checker, uint64_t address, uint64_t headers_end)
{
    if (address_set_has(&checker->explained, address))
        return true;
    /* strip clears what lies between sections. */
    return !image_section_at(checker->old.image, address) &&
           (address < headers_end || *image_bytes(checker->new.image, address, 1) == 0);
}

void check_other_bytes(Checker *checker)
{
    const ElfImage *image = checker->old.image;
    uint64_t headers_end = find_end_of_headers(checker);
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        Span segment =
            image->segments[i].p_type == PT_LOAD ? segment_span(&image->segments[i]) : (Span){0};
        for (uint64_t start = segment.start; start < segment.end; start += CHUNK_BYTES) {
            Span chunk = {start, MIN(start + CHUNK_BYTES, segment.end)};
            const uint8_t *old = image_bytes(image, start, span_size(chunk));
            const uint8_t *new = image_bytes(checker->new.image, start, span_size(chunk));
            if (memcmp(old, new, span_size(chunk)) == 0)
                continue;
            for (size_t at = 0; at < span_size(chunk); at++) {
                if (old[at] != new[at] && !may_differ(checker, start + at, headers_end))
                    checker_fault(checker, start + at, CHECK_UNLISTED_CHANGE,
                                  "this byte has changed, and is part of no patch");
            }
        }
    }
}
