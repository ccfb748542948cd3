#include "record/numa/operand.h"

#include <Zydis/Zydis.h>

enum {
    NO_REGISTER = -1,
    FRAME_POINTER = 6,
    STACK_POINTER = 7,
    MOST_INSTRUCTIONS_AHEAD = 8,
    RED_ZONE = 128,
    LARGEST_FRAME = 1 << 16,
};

static const ZydisRegister sampled_registers[OPERAND_REGISTERS] = {
    ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RDX,
    ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
    ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10,
    ZYDIS_REGISTER_R11, ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14,
    ZYDIS_REGISTER_R15,
};

typedef struct {
    ZydisDecoder decoder;
    const uint8_t *bytes;
    size_t size;
    size_t sampled;
} Code;

typedef struct {
    size_t at;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static int position_of(ZydisRegister name)
{
    ZydisRegister whole = name == ZYDIS_REGISTER_RIP
                              ? name
                              : ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    for (int i = 0; i < OPERAND_REGISTERS; i++) {
        if (sampled_registers[i] == whole)
            return i;
    }
    return NO_REGISTER;
}

static uint32_t bit_of(int position)
{
    return position == NO_REGISTER || position == OPERAND_IP ? 0 : UINT32_C(1) << position;
}

static bool decode(const Code *code, size_t at, Decoded *decoded)
{
    decoded->at = at;
    return at < code->size &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, code->bytes + at, code->size - at,
                                               &decoded->instruction, decoded->operands));
}

/*
 * The start of the instruction that ran just before the sampled one; false if a jump leads to that,
 * since then it may be another. Decoding falls into step within a few instructions, wherever it
 * starts, so this needs no symbols.
 */
static bool find_previous(const Code *code, size_t *previous)
{
    bool is_found = false;
    ZydisDecodedInstruction instruction;
    for (size_t at = 0; at < code->size;) {
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&code->decoder, NULL, code->bytes + at,
                                                      code->size - at, &instruction))) {
            at++;
            continue;
        }
        size_t end = at + instruction.length;
        if (instruction.raw.imm[0].is_relative &&
            end + instruction.raw.imm[0].value.s == code->sampled)
            return false;
        if (at < code->sampled && end > code->sampled)
            return false;
        if (end == code->sampled) {
            *previous = at;
            is_found = true;
        }
        at = end;
    }
    return is_found;
}

static bool is_branch(const Decoded *decoded)
{
    return decoded->instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
}

static uint32_t written_registers(const Decoded *decoded)
{
    uint32_t written = 0;
    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            written |= bit_of(position_of(operand->reg.value));
    }
    return written;
}

static const ZydisDecodedOperand *memory_operand(const Decoded *decoded)
{
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP)
        return NULL;
    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN)
            return operand;
    }
    return NULL;
}

/* `stale` are the registers whose sampled values are not the ones that the instruction uses. */
static Operand describe(const Code *code, const Decoded *decoded, uint32_t stale)
{
    const ZydisDecodedOperandMem *memory = &memory_operand(decoded)->mem;
    Operand operand = {
        .distance = (int32_t)(decoded->at - code->sampled),
        .base = (int8_t)position_of(memory->base),
        .index = (int8_t)position_of(memory->index),
        .scale = memory->scale,
        .is_32_bit = decoded->instruction.address_width == 32,
        .displacement = memory->disp.value,
    };
    if (operand.base == OPERAND_IP)
        operand.displacement += operand.distance + decoded->instruction.length;
    bool is_thread_local =
        memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS;
    if (operand.base == STACK_POINTER)
        operand.kind = OPERAND_ON_STACK;
    else if (memory->type == ZYDIS_MEMOP_TYPE_MEM && !is_thread_local &&
             !(stale & (bit_of(operand.base) | bit_of(operand.index))))
        operand.kind = OPERAND_IN_MEMORY;
    return operand;
}

static Operand look_ahead(const Code *code)
{
    uint32_t stale = 0;
    Decoded decoded;
    size_t at = code->sampled;
    for (int i = 0; i < MOST_INSTRUCTIONS_AHEAD && decode(code, at, &decoded); i++) {
        if (memory_operand(&decoded))
            return describe(code, &decoded, stale);
        if (is_branch(&decoded))
            break;
        stale |= written_registers(&decoded);
        at += decoded.instruction.length;
    }
    return (Operand){OPERAND_UNKNOWN};
}

Operand operand_find(const uint8_t *bytes, size_t size, size_t sampled)
{
    Code code = {.bytes = bytes, .size = size, .sampled = sampled};
    ZydisDecoderInit(&code.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    Decoded decoded;
    /* A repeated string instruction is interrupted while it runs. */
    bool repeats = decode(&code, sampled, &decoded) &&
                   decoded.instruction.attributes &
                       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    size_t previous = 0;
    if (!repeats && find_previous(&code, &previous) && decode(&code, previous, &decoded) &&
        !is_branch(&decoded) && memory_operand(&decoded))
        return describe(&code, &decoded, written_registers(&decoded));
    Operand ahead = look_ahead(&code);
    /* Time at an unknown address belongs where it was sampled, not to what runs later. */
    return ahead.kind == OPERAND_UNKNOWN ? (Operand){OPERAND_UNKNOWN} : ahead;
}

OperandKind operand_address(const Operand *operand, const uint64_t registers[OPERAND_REGISTERS],
                            uint64_t *address)
{
    if (operand->kind != OPERAND_IN_MEMORY)
        return operand->kind;
    *address = operand->displacement;
    if (operand->base != NO_REGISTER)
        *address += registers[operand->base];
    if (operand->index != NO_REGISTER)
        *address += registers[operand->index] * operand->scale;
    if (operand->is_32_bit)
        *address &= UINT32_MAX;
    bool is_in_frame = operand->base == FRAME_POINTER &&
                       *address - (registers[STACK_POINTER] - RED_ZONE) < LARGEST_FRAME;
    return is_in_frame ? OPERAND_ON_STACK : OPERAND_IN_MEMORY;
}
