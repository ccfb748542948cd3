#include "rewrite/output/unwind_tables.h"

#include "rewrite/elf/buffer.h"
#include "rewrite/elf/encoded.h"
#include "rewrite/output/call_sites.h"
#include "rewrite/output/unwind_program.h"

enum { NEAR_POINTER = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

typedef struct {
    const Program *program;
    uint64_t base;
    GByteArray *out;
    uint64_t shift; /* from an old record to its copy */
} FrameWriter;

static void relocate(const FrameWriter *writer, const FramePointer *pointer)
{
    if (!pointer->value || !encoded_is_relative(pointer->encoding))
        return;
    uint64_t field = pointer->field + writer->shift;
    uint64_t distance = pointer->value - field;
    memcpy(writer->out->data + (field - writer->base), &distance, encoded_size(pointer->encoding));
}

/* Without the terminators after the last record, which would hide the new ones. */
static void copy_old_records(FrameWriter *writer)
{
    const ElfImage *image = writer->program->image;
    const Frames *frames = &writer->program->frames;
    uint64_t last = g_array_index(frames->records, uint64_t, frames->records->len - 1);
    uint64_t size = last + 4 + (uint32_t)image_s32(image, last) - frames->bytes.start;
    writer->shift = writer->base + writer->out->len - frames->bytes.start;
    put_bytes(writer->out, image_bytes(image, frames->bytes.start, size), size);
    for (size_t i = 0; i < frames->records->len; i++) {
        uint64_t record = g_array_index(frames->records, uint64_t, i);
        Fde fde;
        if (record_is_cie(image, record) && cie_read(image, record, &fde.cie)) {
            relocate(writer, &fde.cie.personality);
        } else if (fde_read(image, record, &fde)) {
            relocate(writer, &fde.start);
            relocate(writer, &fde.exceptions);
        }
    }
}

static void write_fde(const FrameWriter *writer, const CodePart *part, uint64_t exception_table)
{
    GByteArray *out = writer->out;
    const Cie *cie = &part->body->fde.cie;
    size_t record = begin_length(out);
    put_u32(out, writer->base + out->len - (cie->address + writer->shift));
    put_encoded(out, writer->base, cie->start_encoding, part->code.start);
    put_number(out, span_size(part->code), encoded_size(cie->start_encoding));
    bool has_table_field = cie->exceptions_encoding != DW_EH_PE_omit;
    if (cie->has_augmentation)
        put_varint(out, has_table_field ? encoded_size(cie->exceptions_encoding) : 0);
    if (has_table_field)
        put_encoded(out, writer->base, cie->exceptions_encoding, exception_table);
    unwind_program_write(writer->program->rulebook, part, out);
    pad_to_multiple(out, 4);
    end_length(out, record);
}

static Span write_index(const FrameWriter *writer, Span frames, const GArray *new_frames)
{
    GByteArray *out = writer->out;
    const GArray *old_frames = writer->program->frames.by_start;
    uint64_t start = writer->base + out->len;
    put_u8(out, 1);
    put_u8(out, NEAR_POINTER);
    put_u8(out, DW_EH_PE_udata4);
    put_u8(out, DW_EH_PE_datarel | DW_EH_PE_sdata4);
    put_encoded(out, writer->base, NEAR_POINTER, frames.start);
    put_u32(out, old_frames->len + new_frames->len);
    for (size_t i = 0; i < old_frames->len; i++) {
        put_u32(out, g_array_index(old_frames, FrameRange, i).code.start - start);
        put_u32(out, g_array_index(old_frames, FrameRange, i).record + writer->shift - start);
    }
    for (size_t i = 0; i < new_frames->len; i++) {
        put_u32(out, g_array_index(new_frames, FrameRange, i).code.start - start);
        put_u32(out, g_array_index(new_frames, FrameRange, i).record - start);
    }
    return (Span){start, writer->base + out->len};
}

UnwindTables unwind_tables_write(const NewCode *code, uint64_t base, GByteArray *out)
{
    UnwindTables tables = {.exception_tables.start = base + out->len};
    g_autofree uint64_t *exception_tables = g_new(uint64_t, code->parts->len);
    for (size_t i = 0; i < code->parts->len; i++)
        exception_tables[i] = call_sites_write(code, new_code_part(code, i), base, out);
    tables.exception_tables.end = base + out->len;

    pad_to_multiple(out, 8);
    tables.frames.start = base + out->len;
    FrameWriter writer = {code->program, base, out};
    copy_old_records(&writer);
    g_autoptr(GArray) new_frames = g_array_new(FALSE, FALSE, sizeof(FrameRange));
    for (size_t i = 0; i < code->parts->len; i++) {
        FrameRange frame = {new_code_part(code, i)->code, base + out->len};
        g_array_append_val(new_frames, frame);
        write_fde(&writer, new_code_part(code, i), exception_tables[i]);
    }
    put_u32(out, 0);
    tables.frames.end = base + out->len;
    tables.index = write_index(&writer, tables.frames, new_frames);
    return tables;
}
