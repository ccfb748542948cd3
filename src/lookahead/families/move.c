/* Moves of integers: between registers, memory and the stack, widening and conditional. */
#include "lookahead/translation.h"

enum { WORD = sizeof(uint64_t) };

static Exit run_zero_extend(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    Value wide = {value.bits & size_mask(op->lane), value.known | ~byte_mask(op->lane)};
    return finish(machine, op, wide);
}

static Exit run_sign_extend(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    return finish(machine, op,
                  value_if(is_known(value, op->lane), sign_extend(value.bits, op->lane)));
}

static Exit run_spread_sign(Machine *machine, const Op *op)
{
    Value value = get(machine, RAX);
    return finish(machine, op,
                  value_if(is_known(value, op->size), sign_extend(value.bits, op->size) >> 63));
}

static Exit run_swap_bytes(Machine *machine, const Op *op)
{
    Value value = get(machine, op->right);
    uint64_t swapped = __builtin_bswap64(value.bits) >> (64 - 8 * op->size);
    return finish(machine, op, value_if(is_known(value, op->size), swapped));
}

static Exit run_select(Machine *machine, const Op *op)
{
    Answer answer = flags_test(flags_of(machine), op->variant);
    Value chosen = get(machine, answer == ANSWER_YES ? op->right : op->left);
    return finish(machine, op, answer == ANSWER_UNKNOWN ? (Value){0} : chosen);
}

static Exit run_set(Machine *machine, const Op *op)
{
    Answer answer = flags_test(flags_of(machine), op->variant);
    return finish(machine, op, value_if(answer != ANSWER_UNKNOWN, answer));
}

static bool translate_move(Translation *translation)
{
    if (is_memory(translation, 0)) {
        write_integer(translation, 0, read_integer(translation, 1));
    } else if (is_memory(translation, 1)) {
        emit_to_integer(translation, 0, access_op(translation, 1, run_load, 0));
    } else {
        Op op = {run_move, .size = operand_size(translation, 0)};
        read_right(translation, 1, &op);
        emit_to_integer(translation, 0, op);
    }
    return true;
}

static bool translate_address(Translation *translation)
{
    Op op = access_op(translation, 1, run_address, 0);
    op.size = operand_size(translation, 0);
    emit_to_integer(translation, 0, op);
    return true;
}

/* The first operand from the second, which may be implicit and narrower. */
static bool translate_convert(Translation *translation)
{
    Op op = rule_op(translation);
    op.right = read_integer(translation, 1);
    op.lane = operand_size(translation, 1);
    op.size = operand_size(translation, 0);
    emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_swap_bytes(Translation *translation)
{
    Op op = rule_op(translation);
    op.right = read_integer(translation, 0);
    emit_to_integer(translation, 0, op);
    return op.size >= sizeof(uint32_t);
}

static bool translate_exchange(Translation *translation)
{
    /* Memory is written first, while the registers of its address still hold. */
    unsigned first = is_memory(translation, 1) ? 1 : 0;
    uint8_t saved = new_temporary(translation);
    emit(translation,
         (Op){run_move, .target = saved, .right = read_integer(translation, first), .size = WORD});
    write_integer(translation, first, read_integer(translation, !first));
    write_integer(translation, !first, saved);
    return true;
}

static bool translate_push(Translation *translation)
{
    Op op = rule_op(translation);
    read_right(translation, 0, &op);
    emit(translation, op);
    return true;
}

static bool translate_pop(Translation *translation)
{
    emit_to_integer(translation, 0, rule_op(translation));
    return true;
}

static bool translate_leave(Translation *translation)
{
    emit(translation, (Op){run_move, .target = RSP, .right = RBP, .size = WORD});
    emit(translation, (Op){run_pop, .target = RBP, .size = WORD});
    return translation->instruction.operand_width == 64;
}

static bool translate_select(Translation *translation)
{
    Op op = rule_op(translation);
    op.run = run_select;
    op.left = read_integer(translation, 0);
    op.right = read_integer(translation, 1);
    op.variant = condition_of(translation);
    emit_to_integer(translation, 0, op);
    return true;
}

static bool translate_set(Translation *translation)
{
    emit_to_integer(translation, 0, (Op){run_set, .size = 1, .variant = condition_of(translation)});
    return true;
}

const Rule MOVE_RULES[] = {
    {ZYDIS_MNEMONIC_MOV, translate_move},
    {ZYDIS_MNEMONIC_MOVNTI, translate_move},
    {ZYDIS_MNEMONIC_LEA, translate_address},
    {ZYDIS_MNEMONIC_MOVZX, translate_convert, run_zero_extend},
    {ZYDIS_MNEMONIC_MOVSX, translate_convert, run_sign_extend},
    {ZYDIS_MNEMONIC_MOVSXD, translate_convert, run_sign_extend},
    {ZYDIS_MNEMONIC_CBW, translate_convert, run_sign_extend},
    {ZYDIS_MNEMONIC_CWDE, translate_convert, run_sign_extend},
    {ZYDIS_MNEMONIC_CDQE, translate_convert, run_sign_extend},
    {ZYDIS_MNEMONIC_CWD, translate_convert, run_spread_sign},
    {ZYDIS_MNEMONIC_CDQ, translate_convert, run_spread_sign},
    {ZYDIS_MNEMONIC_CQO, translate_convert, run_spread_sign},
    {ZYDIS_MNEMONIC_MOVBE, translate_convert, run_swap_bytes},
    {ZYDIS_MNEMONIC_BSWAP, translate_swap_bytes, run_swap_bytes},
    {ZYDIS_MNEMONIC_XCHG, translate_exchange},
    {ZYDIS_MNEMONIC_PUSH, translate_push, run_push},
    {ZYDIS_MNEMONIC_POP, translate_pop, run_pop},
    {ZYDIS_MNEMONIC_LEAVE, translate_leave},
    FOR_EACH_CONDITION(CMOV, translate_select),
    FOR_EACH_CONDITION(SET, translate_set),
    {0},
};
