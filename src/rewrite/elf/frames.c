#include "rewrite/elf/frames.h"

#include "base/order.h"
#include "rewrite/elf/encoded.h"

#include <inttypes.h>

/* What follows the record's length. A 64-bit length is more than any file holds. */
static Cursor open_record(const ElfImage *image, uint64_t address)
{
    Cursor cursor = image_cursor(image, address);
    return cursor_slice(&cursor, cursor_u32(&cursor));
}

static FramePointer read_pointer(const ElfImage *image, Cursor *cursor, uint8_t encoding)
{
    FramePointer pointer = {.field = image_address_of(image, cursor), .encoding = encoding};
    if (encoding == DW_EH_PE_omit)
        return pointer;
    cursor->failed |= encoded_size(encoding) < 4;
    pointer.value = encoded_read(image, cursor, encoding);
    return pointer;
}

static bool read_augmentation(const ElfImage *image, Cursor *record, const char *letters, Cie *cie)
{
    if (*letters != 'z')
        return *letters == '\0';
    cie->has_augmentation = true;
    Cursor data = cursor_slice(record, cursor_varint(record));
    for (letters++; *letters; letters++) {
        if (*letters == 'R')
            cie->start_encoding = cursor_u8(&data);
        else if (*letters == 'L')
            cie->exceptions_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            cie->personality = read_pointer(image, &data, cursor_u8(&data));
        else if (*letters == 'S')
            cie->is_signal_frame = true;
        else
            return false;
    }
    return !data.failed;
}

bool cie_read(const ElfImage *image, uint64_t address, Cie *cie)
{
    *cie = (Cie){
        .address = address,
        .personality.encoding = DW_EH_PE_omit,
        .exceptions_encoding = DW_EH_PE_omit,
    };
    Cursor record = open_record(image, address);
    uint32_t id = cursor_u32(&record);
    uint8_t version = cursor_u8(&record);
    const char *letters = cursor_string(&record);
    if (!letters || id != 0 || (version != 1 && version != 3))
        return false;
    cie->code_alignment = cursor_varint(&record);
    cie->data_alignment = cursor_signed_varint(&record);
    cie->return_register = version == 1 ? cursor_u8(&record) : cursor_varint(&record);
    if (!read_augmentation(image, &record, letters, cie))
        return false;
    cie->program = cursor_slice(&record, cursor_left(&record));
    return !record.failed && !(cie->start_encoding & DW_EH_PE_indirect);
}

bool fde_read(const ElfImage *image, uint64_t address, Fde *fde)
{
    Cursor record = open_record(image, address);
    uint32_t distance = cursor_u32(&record);
    if (distance == 0 || !cie_read(image, address + 4 - distance, &fde->cie))
        return false;
    fde->start = read_pointer(image, &record, fde->cie.start_encoding);
    uint64_t size = encoded_read(image, &record, fde->cie.start_encoding & 0x0f);
    fde->code = (Span){fde->start.value, fde->start.value + size};

    Cursor data = cursor_slice(&record, fde->cie.has_augmentation ? cursor_varint(&record) : 0);
    fde->exceptions = read_pointer(image, &data, fde->cie.exceptions_encoding);
    fde->program = cursor_slice(&record, cursor_left(&record));
    return !record.failed && !data.failed && fde->code.start < ADDRESS_LIMIT &&
           size < ADDRESS_LIMIT;
}

static bool add_record(const ElfImage *image, uint64_t address, Frames *frames)
{
    g_array_append_val(frames->records, address);
    Fde fde;
    if (record_is_cie(image, address))
        return cie_read(image, address, &fde.cie);
    if (!fde_read(image, address, &fde) || !span_holds(frames->bytes, fde.cie.address))
        return false;
    /* Linkers leave the FDEs of discarded functions behind, with no address or no size. */
    if (fde.code.start > 0 && span_size(fde.code) > 0) {
        FrameRange frame = {fde.code, address};
        g_array_append_val(frames->by_start, frame);
    }
    return true;
}

DEFINE_ASCENDING(by_start, FrameRange, code.start)

bool frames_read(const ElfImage *image, Frames *frames, GError **error)
{
    frames->by_start = g_array_new(FALSE, FALSE, sizeof(FrameRange));
    frames->records = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const Section *section = image_section(image, ".eh_frame");
    if (!section || image_section_at(image, section->header.sh_addr) != section)
        return true;

    Span whole = section_span(section);
    frames->bytes = (Span){whole.start, whole.start};
    while (frames->bytes.end + 4 <= whole.end) {
        uint64_t address = frames->bytes.end;
        uint32_t length = (uint32_t)image_s32(image, address);
        frames->bytes.end += 4 + (uint64_t)length;
        /* A length of 0 ends the table of an object file, and another may follow it. */
        if (length == 0)
            continue;
        if (frames->bytes.end > whole.end || !add_record(image, address, frames))
            return fail(error, ERROR_CORRUPT, "its unwind tables are damaged at %#" PRIx64,
                        address);
    }
    g_array_sort(frames->by_start, by_start);
    return true;
}

void frames_clear(Frames *frames)
{
    g_clear_pointer(&frames->by_start, g_array_unref);
    g_clear_pointer(&frames->records, g_array_unref);
}

const FrameRange *frames_find(const Frames *frames, uint64_t address)
{
    const FrameRange *all = (const FrameRange *)frames->by_start->data;
    size_t before = COUNT_LEADING(i, frames->by_start->len, all[i].code.start <= address);
    return before > 0 && span_holds(all[before - 1].code, address) ? &all[before - 1] : NULL;
}
