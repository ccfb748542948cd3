#include "lookahead/translation.h"

void emit(Translation *translation, Op op)
{
    Block *block = translation->block;
    g_assert(block->op_count < MAX_BLOCK_OPS);
    block->ops[block->op_count++] = op;
}

void emit_exit(Translation *translation, Op op)
{
    emit(translation, op);
    translation->ends_block = true;
}

static Exit run_end(Machine *machine, const Op *op)
{
    return end_burst(machine, op->variant);
}

void emit_end(Translation *translation, BurstEnd end)
{
    emit_exit(translation, (Op){run_end, .variant = end});
}

void emit_masking(Translation *translation, Op op)
{
    op.run = run_masking;
    op.variant = translation->write_mask;
    op.clears_upper = true;
    emit(translation, op);
    translation->write_mask = 0;
}

Op rule_op(const Translation *translation)
{
    const Rule *rule = translation->rule;
    return (Op){rule->run,
                .left = REGISTER_ZERO,
                .right = REGISTER_ZERO,
                .size = translation->instruction.operand_width / 8,
                .lane = rule->lane,
                .variant = rule->variant};
}

uint8_t new_temporary(Translation *translation)
{
    g_assert(translation->next_temporary < REGISTER_COUNT);
    return translation->next_temporary++;
}

static ZydisRegister register_of(const Translation *translation, unsigned operand)
{
    const ZydisDecodedOperand *decoded = &translation->operands[operand];
    return decoded->type == ZYDIS_OPERAND_TYPE_REGISTER ? decoded->reg.value : ZYDIS_REGISTER_NONE;
}

static bool is_between(ZydisRegister name, ZydisRegister first, ZydisRegister last)
{
    return name >= first && name <= last;
}

bool is_general(const Translation *translation, unsigned operand)
{
    return is_between(register_of(translation, operand), ZYDIS_REGISTER_AL, ZYDIS_REGISTER_R15);
}

bool is_vector(const Translation *translation, unsigned operand)
{
    return is_between(register_of(translation, operand), ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_ZMM31);
}

bool is_mask(const Translation *translation, unsigned operand)
{
    return is_between(register_of(translation, operand), ZYDIS_REGISTER_K0, ZYDIS_REGISTER_K7);
}

bool same_register(const Translation *translation, unsigned first, unsigned second)
{
    ZydisRegister name = register_of(translation, first);
    return name != ZYDIS_REGISTER_NONE && name == register_of(translation, second);
}

static bool is_high_byte(const Translation *translation, unsigned operand)
{
    return is_between(register_of(translation, operand), ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH);
}

/* Whether an operation can name the operand as it is. */
static bool is_direct(const Translation *translation, unsigned operand)
{
    return is_mask(translation, operand) ||
           (is_general(translation, operand) && !is_high_byte(translation, operand));
}

static uint8_t general_index(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE)
        return REGISTER_ZERO;
    if (is_between(name, ZYDIS_REGISTER_K0, ZYDIS_REGISTER_K7))
        return name - ZYDIS_REGISTER_K0 + FIRST_MASK;
    /* The four high bytes come between BL and SPL. */
    if (is_between(name, ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL))
        return name - ZYDIS_REGISTER_AL;
    if (is_between(name, ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH))
        return name - ZYDIS_REGISTER_AH;
    if (is_between(name, ZYDIS_REGISTER_SPL, ZYDIS_REGISTER_R15B))
        return name - ZYDIS_REGISTER_SPL + RSP;
    return (name - ZYDIS_REGISTER_AX) % GENERAL_REGISTERS;
}

/* Puts the address so far into a register, and starts again from there. */
static void fold_address(Translation *translation, Op *op, unsigned size)
{
    Op address = *op;
    address.run = run_address;
    address.target = new_temporary(translation);
    address.size = size;
    emit(translation, address);
    op->left = address.target;
    op->right = REGISTER_ZERO;
    op->scale = 0;
    op->immediate = 0;
}

Op access_op(Translation *translation, unsigned operand, Handler run, uint8_t target)
{
    const ZydisDecodedOperandMem *memory = &translation->operands[operand].mem;
    bool is_relative = memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP;
    Op op = {run,
             .immediate = memory->disp.value + (is_relative ? translation->block->end : 0),
             .target = target,
             .left = is_relative ? REGISTER_PAGE : general_index(memory->base),
             .right = general_index(memory->index),
             .size = operand_size(translation, operand),
             .scale = memory->scale ? __builtin_ctz(memory->scale) : 0};
    if (translation->instruction.address_width == 32)
        fold_address(translation, &op, sizeof(uint32_t));

    bool has_segment = memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS;
    if (has_segment && memory->type != ZYDIS_MEMOP_TYPE_AGEN) {
        if (op.right != REGISTER_ZERO)
            fold_address(translation, &op, sizeof(uint64_t));
        op.right = memory->segment == ZYDIS_REGISTER_FS ? REGISTER_FS_BASE : REGISTER_UNKNOWN;
        op.scale = 0;
    }
    return op;
}

static Exit run_read_high_byte(Machine *machine, const Op *op)
{
    Value whole = get(machine, op->right);
    put_whole(machine, op->target, (Value){whole.bits >> 8, whole.known >> 1});
    return next(machine, op);
}

static Exit run_write_high_byte(Machine *machine, const Op *op)
{
    Value low = get(machine, op->target);
    Value high = get(machine, op->right);
    Value word = {(uint8_t)low.bits | high.bits << 8, (low.known & 1) | high.known << 1};
    put(machine, op->target, sizeof(uint16_t), word);
    return next(machine, op);
}

uint8_t read_integer(Translation *translation, unsigned operand)
{
    uint8_t index = general_index(register_of(translation, operand));
    if (is_direct(translation, operand))
        return index;
    if (is_immediate(translation, operand) && immediate_of(translation, operand) == 0)
        return REGISTER_ZERO;

    uint8_t temporary = new_temporary(translation);
    if (is_memory(translation, operand))
        emit(translation, access_op(translation, operand, run_load, temporary));
    else if (is_immediate(translation, operand))
        emit(translation, (Op){run_move, immediate_of(translation, operand), temporary,
                               .right = REGISTER_ZERO, .size = sizeof(uint64_t)});
    else
        emit(translation, (Op){run_read_high_byte, .target = temporary, .right = index});
    return temporary;
}

void read_right(Translation *translation, unsigned operand, Op *op)
{
    bool immediate = is_immediate(translation, operand);
    op->right = immediate ? REGISTER_ZERO : read_integer(translation, operand);
    op->immediate = immediate ? immediate_of(translation, operand) : 0;
}

void write_integer(Translation *translation, unsigned operand, uint8_t source)
{
    if (is_memory(translation, operand)) {
        emit(translation, access_op(translation, operand, run_store, source));
        return;
    }
    emit(translation, (Op){is_high_byte(translation, operand) ? run_write_high_byte : run_move,
                           .target = general_index(register_of(translation, operand)),
                           .right = source, .size = operand_size(translation, operand)});
}

void emit_to_integer(Translation *translation, unsigned operand, Op op)
{
    bool direct = is_direct(translation, operand);
    op.target =
        direct ? general_index(register_of(translation, operand)) : new_temporary(translation);
    emit(translation, op);
    if (!direct)
        write_integer(translation, operand, op.target);
}

Op integer_sources_op(Translation *translation)
{
    Op op = rule_op(translation);
    unsigned last = operand_count(translation) - 1;
    if (is_immediate(translation, last))
        op.immediate = (uint8_t)immediate_of(translation, last--);
    op.right = read_integer(translation, last);
    if (last == 2)
        op.left = read_integer(translation, 1);
    return op;
}

uint8_t read_vector(Translation *translation, unsigned operand)
{
    if (!is_memory(translation, operand))
        return ZydisRegisterGetId(register_of(translation, operand));
    Op load = access_op(translation, operand, run_vector_load, VECTOR_TEMPORARY);
    load.clears_upper = true;
    emit(translation, load);
    return VECTOR_TEMPORARY;
}

static void emit_to_mask(Translation *translation, Op op)
{
    op.target = VECTOR_RESULT;
    op.size = operand_size(translation, 1);
    emit(translation, op);
    if (translation->write_mask)
        emit_masking(translation, (Op){.target = VECTOR_RESULT,
                                       .left = VECTOR_ZERO,
                                       .right = VECTOR_RESULT,
                                       .size = op.size,
                                       .lane = op.lane});
    emit_to_integer(translation, 0,
                    (Op){run_sign_mask, op.size, .right = VECTOR_RESULT, .size = sizeof(uint64_t),
                         .lane = op.lane});
}

void emit_to_vector(Translation *translation, Op op)
{
    if (is_mask(translation, 0)) {
        emit_to_mask(translation, op);
        return;
    }
    ZydisRegister name = register_of(translation, 0);
    uint8_t target = ZydisRegisterGetId(name);
    op.target = translation->write_mask ? VECTOR_RESULT : target;
    op.size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8;
    op.clears_upper = translation->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    emit(translation, op);
    if (!translation->write_mask)
        return;
    bool zeroes = translation->instruction.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING;
    emit_masking(translation, (Op){.target = target,
                                   .left = zeroes ? VECTOR_ZERO : target,
                                   .right = VECTOR_RESULT,
                                   .size = op.size,
                                   .lane = translation->operands[0].element_size / 8});
}

Op vector_binary_op(Translation *translation)
{
    Op op = rule_op(translation);
    unsigned last = operand_count(translation) - 1;
    if (is_immediate(translation, last))
        op.immediate = (uint8_t)immediate_of(translation, last--);
    op.right = read_vector(translation, last);
    op.left = last ? read_vector(translation, last - 1) : op.right;
    return op;
}

bool translate_without_operands(Translation *translation)
{
    emit(translation, rule_op(translation));
    return true;
}

bool translate_vector(Translation *translation)
{
    emit_to_vector(translation, vector_binary_op(translation));
    return true;
}
