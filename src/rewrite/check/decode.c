#include "rewrite/check/decode.h"

#include "base/order.h"

static DecodedKind kind_of_branch(const ZydisDecodedInstruction *instruction)
{
    /* AMD's processors cut the target to 16 bits, and Intel's do not. */
    if ((instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !instruction->raw.rex.W)
        return KIND_OTHER;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return KIND_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return KIND_JUMP;
    default:
        return instruction->opcode >= 0x70 && instruction->opcode < 0x90 ? KIND_CONDITIONAL
                                                                         : KIND_OTHER;
    }
}

static DecodedKind kind_of(const ZydisDecodedInstruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    if (instruction->raw.imm[0].is_relative)
        return kind_of_branch(instruction);
    if (mnemonic == ZYDIS_MNEMONIC_NOP &&
        (instruction->opcode == 0x90 || instruction->opcode == 0x1f))
        return KIND_NOP;
    if ((instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE) && instruction->address_width != 64)
        return KIND_OTHER;
    if (mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_CALL)
        return mnemonic == ZYDIS_MNEMONIC_JMP ? KIND_INDIRECT_JUMP : KIND_INDIRECT_CALL;
    return mnemonic == ZYDIS_MNEMONIC_RET ? KIND_RETURN : KIND_ORDINARY;
}

static Span field_at(uint64_t address, uint8_t offset, uint8_t bits)
{
    return (Span){address + offset, address + offset + bits / 8};
}

Decoded decode_at(const ElfImage *image, uint64_t address)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    Cursor code = image_cursor(image, address);
    ZydisDecodedInstruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, cursor_left(&code),
                                                  &instruction)))
        return (Decoded){.span = {address, address}};

    const ZydisDecodedInstructionRaw *raw = &instruction.raw;
    Decoded decoded = {
        .span = {address, address + instruction.length},
        .bytes = code.data,
        .kind = kind_of(&instruction),
        .mnemonic = instruction.mnemonic,
        .condition = instruction.opcode % 16,
        .is_branch = raw->imm[0].is_relative,
    };
    if (decoded.is_branch) {
        decoded.distance = field_at(address, raw->imm[0].offset, raw->imm[0].size);
        decoded.target = decoded.span.end + (uint64_t)raw->imm[0].value.s;
        return decoded;
    }
    if (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
        decoded.distance = field_at(address, raw->disp.offset, raw->disp.size);
        decoded.target = decoded.span.end + (uint64_t)raw->disp.value;
    } else if (raw->disp.size >= 32) {
        decoded.constants[0] = field_at(address, raw->disp.offset, 32);
    }
    if (raw->imm[0].size >= 32 && raw->imm[0].value.u < ADDRESS_LIMIT)
        decoded.constants[1] = field_at(address, raw->imm[0].offset, 32);
    return decoded;
}

GArray *decode_whole(const ElfImage *image, Span code)
{
    g_autoptr(GArray) function = g_array_new(FALSE, FALSE, sizeof(Decoded));
    for (uint64_t address = code.start; address < code.end;) {
        Decoded decoded = decode_at(image, address);
        if (decoded.kind == KIND_INVALID || decoded.span.end > code.end)
            return NULL;
        g_array_append_val(function, decoded);
        address = decoded.span.end;
    }
    for (size_t i = 0; i < function->len; i++) {
        const Decoded *branch = &g_array_index(function, Decoded, i);
        if (branch->is_branch && span_holds(code, branch->target) &&
            decoded_over(function, branch->target)->span.start != branch->target)
            return NULL;
    }
    return g_steal_pointer(&function);
}

const Decoded *decoded_over(const GArray *function, uint64_t address)
{
    const Decoded *all = (const Decoded *)function->data;
    return &all[COUNT_LEADING(i, function->len, all[i].span.end <= address)];
}

void decode_operands(const Decoded *decoded, ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    memset(operands, 0, ZYDIS_MAX_OPERAND_COUNT * sizeof *operands);
    ZydisDecoderDecodeFull(&decoder, decoded->bytes, span_size(decoded->span), &instruction,
                           operands);
}
