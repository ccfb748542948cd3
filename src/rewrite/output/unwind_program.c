#include "rewrite/output/unwind_program.h"

#include "rewrite/elf/buffer.h"

#include <dwarf.h>

typedef struct {
    const Rulebook *book;
    int64_t data_alignment;
    GByteArray *out;
} Writer;

static void write_expression(const Writer *writer, int32_t number)
{
    size_t size;
    const void *bytes = g_bytes_get_data(rulebook_expression(writer->book, number), &size);
    put_varint(writer->out, size);
    put_bytes(writer->out, bytes, size);
}

static void write_cfa(const Writer *writer, const UnwindRow *from, const UnwindRow *to)
{
    GByteArray *out = writer->out;
    bool has_register = !from->cfa_expression && from->cfa_register == to->cfa_register;
    if (to->cfa_expression) {
        if (to->cfa_expression == from->cfa_expression)
            return;
        put_u8(out, DW_CFA_def_cfa_expression);
        write_expression(writer, to->cfa_expression);
    } else if (has_register && from->cfa_offset == to->cfa_offset) {
        return;
    } else if (to->cfa_offset < 0) {
        put_u8(out, DW_CFA_def_cfa_sf);
        put_varint(out, to->cfa_register);
        put_signed_varint(out, to->cfa_offset / writer->data_alignment);
    } else {
        put_u8(out, has_register ? DW_CFA_def_cfa_offset : DW_CFA_def_cfa);
        if (!has_register)
            put_varint(out, to->cfa_register);
        put_varint(out, to->cfa_offset);
    }
}

static void write_register(const Writer *writer, uint8_t number, RegisterRule rule)
{
    static const uint8_t operations[] = {
        [RULE_UNDEFINED] = DW_CFA_undefined,          [RULE_SAME_VALUE] = DW_CFA_same_value,
        [RULE_AT_OFFSET] = DW_CFA_offset_extended_sf, [RULE_IS_OFFSET] = DW_CFA_val_offset_sf,
        [RULE_IN_REGISTER] = DW_CFA_register,         [RULE_AT_EXPRESSION] = DW_CFA_expression,
        [RULE_IS_EXPRESSION] = DW_CFA_val_expression,
    };
    GByteArray *out = writer->out;
    int64_t factored = rule.value / writer->data_alignment;
    if (rule.kind == RULE_UNSPECIFIED) {
        put_u8(out, DW_CFA_restore | number);
        return;
    }
    if (rule.kind == RULE_AT_OFFSET && factored >= 0) {
        put_u8(out, DW_CFA_offset | number);
        put_varint(out, factored);
        return;
    }
    put_u8(out, operations[rule.kind]);
    put_varint(out, number);
    if (rule.kind == RULE_AT_OFFSET || rule.kind == RULE_IS_OFFSET)
        put_signed_varint(out, factored);
    else if (rule.kind == RULE_IN_REGISTER)
        put_varint(out, rule.value);
    else if (rule.kind == RULE_AT_EXPRESSION || rule.kind == RULE_IS_EXPRESSION)
        write_expression(writer, rule.value);
}

static void write_change(const Writer *writer, const UnwindRow *from, const UnwindRow *to)
{
    write_cfa(writer, from, to);
    for (size_t i = 0; i < UNWIND_REGISTERS; i++) {
        if (memcmp(&from->registers[i], &to->registers[i], sizeof(RegisterRule)) != 0)
            write_register(writer, i, to->registers[i]);
    }
    if (from->arguments_size != to->arguments_size) {
        put_u8(writer->out, DW_CFA_GNU_args_size);
        put_varint(writer->out, to->arguments_size);
    }
}

static void write_advance(GByteArray *out, uint64_t distance)
{
    if (distance == 0)
        return;
    if (distance < 0x40) {
        put_u8(out, DW_CFA_advance_loc | distance);
        return;
    }
    bool fits_byte = distance <= UINT8_MAX;
    put_u8(out, fits_byte ? DW_CFA_advance_loc1 : DW_CFA_advance_loc4);
    put_number(out, distance, fits_byte ? 1 : 4);
}

/* A jump that was added runs after its origin, which may have changed the stack. */
static const UnwindRow *row_of(const Body *body, const Piece *piece)
{
    uint64_t address = piece->origin->address;
    uint64_t after = instruction_end(piece->origin);
    if (piece->is_added && piece->form == FORM_JUMP && piece->origin->flow != FLOW_CONDITIONAL &&
        after < body->function->code.end)
        address = after;
    return unwind_rules_at(&body->rules, address);
}

void unwind_program_write(const Rulebook *book, const CodePart *part, GByteArray *out)
{
    Writer writer = {book, part->body->fde.cie.data_alignment, out};
    UnwindStep written = {part->code.start, part->body->rules.initial};
    for (size_t i = 0; i < part->piece_count; i++) {
        UnwindStep step = {part->pieces[i].address, row_of(part->body, &part->pieces[i])};
        if (step.row == written.row)
            continue;
        write_advance(out, step.address - written.address);
        write_change(&writer, written.row, step.row);
        written = step;
    }
}
