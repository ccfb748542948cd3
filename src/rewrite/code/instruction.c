#include "rewrite/code/instruction.h"

#include "base/order.h"

#include <Zydis/Zydis.h>

static ZydisDecoder make_decoder(void)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return decoder;
}

static Flow flow_of_direct_branch(const ZydisDecodedInstruction *decoded)
{
    if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL)
        return FLOW_CALL;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
        return FLOW_JUMP;
    uint8_t conditionals = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;
    return (decoded->opcode & 0xf0) == conditionals ? FLOW_CONDITIONAL : FLOW_ODD_BRANCH;
}

static Flow flow_of(const ZydisDecodedInstruction *decoded)
{
    if (decoded->raw.imm[0].is_relative)
        return flow_of_direct_branch(decoded);
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        /* Other opcodes are nops only until a processor gives them a meaning. */
        return decoded->opcode == 0x90 || decoded->opcode == 0x1f ? FLOW_NOP : FLOW_PLAIN;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_TRAP;
    default:
        return FLOW_PLAIN;
    }
}

static bool read_displacement(const ZydisDecodedInstruction *decoded, Instruction *instruction)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    instruction->field = raw->disp.offset;
    if (raw->modrm.mod != 0 || raw->modrm.rm != 5) {
        instruction->operand = OPERAND_ABSOLUTE;
        instruction->target = (uint32_t)raw->disp.value;
        return true;
    }
    bool is_lea = decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
    instruction->operand = is_lea ? OPERAND_ADDRESS : OPERAND_MEMORY;
    instruction->target = (uint32_t)(instruction_end(instruction) + raw->disp.value);
    return decoded->address_width == 64;
}

static bool decode(const ZydisDecoder *decoder, const uint8_t *bytes, Span rest,
                   Instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder, NULL, bytes, span_size(rest), &decoded)))
        return false;
    *instruction = (Instruction){
        .address = rest.start,
        .length = decoded.length,
        .flow = flow_of(&decoded),
        .condition = decoded.opcode & 0x0f,
    };
    const struct ZydisDecodedInstructionRawImm_ *immediate = &decoded.raw.imm[0];
    if (immediate->is_relative) {
        instruction->target = (uint32_t)(instruction_end(instruction) + immediate->value.s);
        instruction->field = immediate->offset;
        return true;
    }
    if (immediate->size >= 32 && immediate->value.u < ADDRESS_LIMIT)
        instruction->immediate = immediate->value.u;
    return decoded.raw.disp.size != 32 || instruction->flow == FLOW_NOP ||
           read_displacement(&decoded, instruction);
}

bool instruction_decode(const ElfImage *image, uint64_t address, Instruction *instruction)
{
    ZydisDecoder decoder = make_decoder();
    Cursor code = image_cursor(image, address);
    return decode(&decoder, code.data, (Span){address, address + cursor_left(&code)}, instruction);
}

bool instructions_decode(const ElfImage *image, Span code, GArray *instructions)
{
    g_array_set_size(instructions, 0);
    const uint8_t *bytes = image_bytes(image, code.start, span_size(code));
    if (!bytes)
        return false;
    ZydisDecoder decoder = make_decoder();
    g_auto(AddressSet) starts = address_set_over(code);
    for (Span rest = code; rest.start < rest.end;) {
        Instruction instruction;
        if (!decode(&decoder, bytes + (rest.start - code.start), rest, &instruction))
            return false;
        g_array_append_val(instructions, instruction);
        address_set_add(&starts, rest.start);
        rest.start += instruction.length;
    }
    for (size_t i = 0; i < instructions->len; i++) {
        const Instruction *instruction = &g_array_index(instructions, Instruction, i);
        if (instruction_is_direct_branch(instruction) && span_holds(code, instruction->target) &&
            !address_set_has(&starts, instruction->target))
            return false;
    }
    return true;
}

const Instruction *instructions_find(const GArray *instructions, uint64_t address)
{
    const Instruction *all = (const Instruction *)instructions->data;
    size_t before = COUNT_LEADING(i, instructions->len, all[i].address < address);
    return before < instructions->len && all[before].address == address ? &all[before] : NULL;
}

size_t landing_mark_size(const ElfImage *image, uint64_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const uint8_t *bytes = image_bytes(image, address, sizeof endbr64);
    return bytes && memcmp(bytes, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
}

uint64_t plt_entry_slot(const ElfImage *image, uint64_t address)
{
    const Section *section = image_section_at(image, address);
    Instruction jump;
    if (!section || !g_str_has_prefix(section->name, ".plt") ||
        !instruction_decode(image, address + landing_mark_size(image, address), &jump))
        return 0;
    return jump.flow == FLOW_INDIRECT_JUMP && jump.operand == OPERAND_MEMORY ? jump.target : 0;
}
