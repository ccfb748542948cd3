#include "rewrite/check/frames.h"

#include "rewrite/check/unwinding.h"
#include "rewrite/elf/encoded.h"

static bool fault(Checker *checker, uint64_t address, const char *detail)
{
    return checker_fault(checker, address, CHECK_UNWIND_RULES, detail);
}

/* Programs search the index, and debuggers read the section. Both must find the same. */
static bool index_matches(const CheckedFile *file)
{
    const Elf64_Phdr *segment = image_segment(file->image, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    Cursor index = image_cursor(file->image, segment->p_vaddr);
    uint8_t version = cursor_u8(&index);
    uint8_t section_encoding = cursor_u8(&index);
    uint8_t count_encoding = cursor_u8(&index);
    uint8_t entry_encoding = cursor_u8(&index);
    const GArray *frames = file->frames.by_start;
    if (version != 1 || entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        ((section_encoding | count_encoding) & DW_EH_PE_indirect) ||
        encoded_read(file->image, &index, section_encoding) != file->frames.bytes.start ||
        encoded_read(file->image, &index, count_encoding) != frames->len)
        return false;
    for (size_t i = 0; i < frames->len; i++) {
        const FrameRange *frame = &g_array_index(frames, FrameRange, i);
        if (segment->p_vaddr + (int32_t)cursor_u32(&index) != frame->code.start ||
            segment->p_vaddr + (int32_t)cursor_u32(&index) != frame->record)
            return false;
    }
    return !index.failed;
}

static bool is_same_program(Cursor old, Cursor new)
{
    return old.size == new.size &&memcmp(old.data, new.data, old.size) == 0;
}

static bool is_same_record(const Checker *checker, const FrameRange *old_frame,
                           const FrameRange *new_frame)
{
    Fde old;
    Fde new;
    fde_read(checker->old.image, old_frame->record, &old);
    fde_read(checker->new.image, new_frame->record, &new);
    return old.code.start == new.code.start &&old.code.end == new.code.end &&old.exceptions.value ==
               new.exceptions.value &&old.cie.code_alignment ==
               new.cie.code_alignment &&old.cie.data_alignment ==
               new.cie.data_alignment &&old.cie.return_register ==
               new.cie.return_register &&unwinding_has_same_handler(&old.cie, &new.cie) &&
           is_same_program(old.cie.program, new.cie.program) &&
           is_same_program(old.program, new.program);
}

bool check_frames(Checker *checker)
{
    const GArray *old = checker->old.frames.by_start;
    const GArray *new = checker->new.frames.by_start;
    if (!index_matches(&checker->new))
        return fault(checker, 0, "the index of the unwind tables does not match them");
    for (size_t i = 0; i < old->len; i++) {
        const FrameRange *frame = &g_array_index(old, FrameRange, i);
        if (i >= new->len || !is_same_record(checker, frame, &g_array_index(new, FrameRange, i)))
            return fault(checker, frame->code.start, "the record of the old code has changed");
    }
    uint64_t end = checker->new_code.start;
    for (size_t i = old->len; i < new->len; i++) {
        Span code = g_array_index(new, FrameRange, i).code;
        if (code.start < end || code.end > checker->new_code.end)
            return fault(checker, 0, "records of the new code overlap, or lie outside it");
        end = code.end;
    }
    return true;
}
