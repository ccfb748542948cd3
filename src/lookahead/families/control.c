/* Jumps, calls and returns; what ends a burst; and what does nothing to it. */
#include "lookahead/translation.h"

enum { WORD = sizeof(uint64_t) };

static Exit run_jump(Machine *machine, const Op *op)
{
    Value target = get_right(machine, op);
    if (G_UNLIKELY(target.known != ALL_KNOWN))
        return end_burst(machine, END_UNKNOWN_TARGET);
    machine->branch_target = target.bits;
    return EXIT_TAKEN;
}

static inline Exit jump_if(Machine *machine, const Op *op, Answer answer)
{
    if (G_UNLIKELY(answer == ANSWER_UNKNOWN))
        return end_burst(machine, END_UNKNOWN_CONDITION);
    machine->branch_target = get_right(machine, op).bits;
    return answer == ANSWER_YES ? EXIT_TAKEN : EXIT_FALL_THROUGH;
}

static Exit run_jump_on_flags(Machine *machine, const Op *op)
{
    return jump_if(machine, op, flags_test(flags_of(machine), op->variant));
}

static Exit run_jump_on_counter(Machine *machine, const Op *op)
{
    Value counter = get(machine, RCX);
    bool zero = (counter.bits & size_mask(op->lane)) == 0;
    return jump_if(machine, op, is_known(counter, op->lane) ? (Answer)zero : ANSWER_UNKNOWN);
}

/* Every C++ throw asks. Without a shadow stack, the register stays as it is. */
static Exit run_read_shadow_stack(Machine *machine, const Op *op)
{
    if (machine->registers.has_shadow_stack)
        put_whole(machine, op->target, (Value){0});
    return next(machine, op);
}

/* Makers disagree on what an operand-size prefix does to a branch, unless REX.W overrides it. */
static bool is_near(const Translation *translation)
{
    const ZydisDecodedInstruction *instruction = &translation->instruction;
    bool narrowed =
        (instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !instruction->raw.rex.W;
    return instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR && !narrowed;
}

static Op jump_op(Translation *translation)
{
    Op op = rule_op(translation);
    read_right(translation, 0, &op);
    if (is_immediate(translation, 0)) {
        op.right = REGISTER_PAGE;
        op.immediate += translation->block->end;
    }
    return op;
}

static bool translate_jump(Translation *translation)
{
    if (!is_near(translation))
        return false;
    Op op = jump_op(translation);
    op.variant = condition_of(translation);
    emit_exit(translation, op);
    return true;
}

static bool translate_call(Translation *translation)
{
    if (!is_near(translation))
        return false;
    Op jump = jump_op(translation);
    if (jump.right == RSP)
        return false;
    emit(translation,
         (Op){run_push, translation->block->end, .right = REGISTER_PAGE, .size = WORD});
    emit_exit(translation, jump);
    translation->block->kind = BLOCK_CALLS;
    return true;
}

static bool translate_return(Translation *translation)
{
    if (!is_near(translation))
        return false;
    uint16_t released = operand_count(translation) ? immediate_of(translation, 0) : 0;
    uint8_t target = new_temporary(translation);
    emit(translation, (Op){run_pop, released, target, .size = WORD});
    emit_exit(translation, (Op){run_jump, .right = target});
    translation->block->kind = BLOCK_RETURNS;
    return true;
}

static bool translate_read_shadow_stack(Translation *translation)
{
    emit_to_integer(translation, 0, rule_op(translation));
    return true;
}

static bool translate_end(Translation *translation)
{
    emit_end(translation, translation->rule->variant);
    return true;
}

static bool translate_nothing(G_GNUC_UNUSED Translation *translation)
{
    return true;
}

const Rule CONTROL_RULES[] = {
    {ZYDIS_MNEMONIC_JMP, translate_jump, run_jump},
    FOR_EACH_CONDITION(J, translate_jump, run_jump_on_flags),
    {ZYDIS_MNEMONIC_JRCXZ, translate_jump, run_jump_on_counter, .lane = 8},
    {ZYDIS_MNEMONIC_JECXZ, translate_jump, run_jump_on_counter, .lane = 4},
    {ZYDIS_MNEMONIC_CALL, translate_call, run_jump},
    {ZYDIS_MNEMONIC_RET, translate_return},
    {ZYDIS_MNEMONIC_RDSSPQ, translate_read_shadow_stack, run_read_shadow_stack},
    {ZYDIS_MNEMONIC_SYSCALL, translate_end, .variant = END_SYSTEM_CALL},
    {ZYDIS_MNEMONIC_INT, translate_end, .variant = END_SYSTEM_CALL},
    {ZYDIS_MNEMONIC_INT3, translate_end, .variant = END_FAULT},
    {ZYDIS_MNEMONIC_UD0, translate_end, .variant = END_FAULT},
    {ZYDIS_MNEMONIC_UD1, translate_end, .variant = END_FAULT},
    {ZYDIS_MNEMONIC_UD2, translate_end, .variant = END_FAULT},
    /* It waits for another thread, whose store our copy of the page would never show. */
    {ZYDIS_MNEMONIC_PAUSE, translate_end, .variant = END_SPIN},
    {ZYDIS_MNEMONIC_NOP, translate_nothing},
    {ZYDIS_MNEMONIC_ENDBR64, translate_nothing},
    {ZYDIS_MNEMONIC_LFENCE, translate_nothing},
    {ZYDIS_MNEMONIC_MFENCE, translate_nothing},
    {ZYDIS_MNEMONIC_SFENCE, translate_nothing},
    {ZYDIS_MNEMONIC_PREFETCH, translate_nothing},
    {ZYDIS_MNEMONIC_PREFETCHNTA, translate_nothing},
    {ZYDIS_MNEMONIC_PREFETCHT0, translate_nothing},
    {ZYDIS_MNEMONIC_PREFETCHT1, translate_nothing},
    {ZYDIS_MNEMONIC_PREFETCHT2, translate_nothing},
    {ZYDIS_MNEMONIC_PREFETCHW, translate_nothing},
    {0},
};
