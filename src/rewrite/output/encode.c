#include "rewrite/output/encode.h"

enum { INT3 = 0xcc };

static void encode_copy(const ElfImage *image, const GByteArray *file, const Piece *piece,
                        GByteArray *out)
{
    const Instruction *origin = piece->origin;
    put_bytes(out, file->data + image_offset_of(image, origin->address), origin->length);
    if (origin->operand != OPERAND_ADDRESS && origin->operand != OPERAND_MEMORY)
        return;
    uint8_t *field = out->data + out->len - origin->length + origin->field;
    uint32_t distance;
    memcpy(&distance, field, sizeof distance);
    distance += origin->address - piece->address;
    memcpy(field, &distance, sizeof distance);
}

static void encode_branch(const NewCode *code, const Piece *piece, GByteArray *out)
{
    bool is_short = piece->size == 2;
    uint64_t target = piece->target;
    switch ((Form)piece->form) {
    case FORM_GOT_CALL:
    case FORM_GOT_JUMP:
        put_u8(out, 0xff);
        put_u8(out, piece->form == FORM_GOT_CALL ? 0x15 : 0x25);
        break;
    case FORM_CONDITIONAL:
        if (!is_short)
            put_u8(out, 0x0f);
        put_u8(out, (is_short ? 0x70 : 0x80) | piece->condition);
        target = new_code_address(code, target);
        break;
    default:
        put_u8(out, piece->form == FORM_CALL ? 0xe8 : is_short ? 0xeb : 0xe9);
        target = new_code_address(code, target);
    }
    put_number(out, target - (piece->address + piece->size), is_short ? 1 : 4);
}

void encode_new_code(const NewCode *code, const GByteArray *file, const Counters *counters,
                     uint64_t base, GByteArray *out)
{
    for (size_t i = 0; i < code->pieces->len; i++) {
        const Piece *piece = &g_array_index(code->pieces, Piece, i);
        if (base + out->len < piece->address)
            fill_to(out, piece->address - base, INT3);
        if (piece->form == FORM_COPY)
            encode_copy(code->program->image, file, piece, out);
        else if (piece->form == FORM_COUNTER || piece->form == FORM_ENTRY_COUNTER)
            counter_code_write(out, base, counters, piece->target,
                               piece->form == FORM_ENTRY_COUNTER);
        else
            encode_branch(code, piece, out);
    }
}
