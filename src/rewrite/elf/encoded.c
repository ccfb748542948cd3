#include "rewrite/elf/encoded.h"

#include "rewrite/elf/buffer.h"

int64_t cursor_signed_varint(Cursor *cursor)
{
    size_t start = cursor->position;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (cursor->position - start);
    if (bits > 0 && bits < 64 && (value >> (bits - 1) & 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

size_t encoded_size(uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_udata2:
    case DW_EH_PE_sdata2:
        return 2;
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t read_number(Cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return cursor_varint(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_signed_varint(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor->failed |= encoded_size(encoding) != 8;
        return cursor_u64(cursor);
    }
}

uint64_t encoded_read(const ElfImage *image, Cursor *cursor, uint8_t encoding)
{
    bool is_relative = encoded_is_relative(encoding);
    cursor->failed |= !is_relative && (encoding & 0x70) != DW_EH_PE_absptr;
    uint64_t base = is_relative ? image_address_of(image, cursor) : 0;
    uint64_t value = read_number(cursor, encoding);
    return value ? base + value : 0;
}

void put_encoded(GByteArray *out, uint64_t base, uint8_t encoding, uint64_t pointer)
{
    if (pointer && encoded_is_relative(encoding))
        pointer -= base + out->len;
    put_number(out, pointer, encoded_size(encoding));
}
