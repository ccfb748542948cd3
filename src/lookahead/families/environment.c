/* What a thread reads from the processor itself: the time, and how x87 rounds. */
#include "lookahead/translation.h"

/* We run far slower than the thread would, so after the first reading its time is made up. */
enum { TICKS_BETWEEN_READINGS = 1000 };
enum { COUNTER_ONLY, WITH_PROCESSOR };

static Exit run_read_counter(Machine *machine, const Op *op)
{
    const MemorySource *source = machine->memory.source;
    uint64_t *counter = &machine->registers.time_stamp;
    if (*counter)
        *counter += TICKS_BETWEEN_READINGS;
    else if (source->read_time_stamp)
        *counter = source->read_time_stamp();
    put(machine, RAX, sizeof(uint32_t), value_if(*counter != 0, *counter));
    put(machine, RDX, sizeof(uint32_t), value_if(*counter != 0, *counter >> 32));
    if (op->variant == WITH_PROCESSOR)
        put(machine, RCX, sizeof(uint32_t), (Value){0});
    return next(machine, op);
}

static Exit run_read_x87_control(Machine *machine, const Op *op)
{
    uint16_t control = machine->registers.x87_control;
    return finish(machine, op, value_if(control != 0, control));
}

static bool translate_read_x87_control(Translation *translation)
{
    Op op = rule_op(translation);
    op.size = sizeof(uint16_t);
    emit_to_integer(translation, 0, op);
    return true;
}

const Rule ENVIRONMENT_RULES[] = {
    {ZYDIS_MNEMONIC_RDTSC, translate_without_operands, run_read_counter, COUNTER_ONLY},
    {ZYDIS_MNEMONIC_RDTSCP, translate_without_operands, run_read_counter, WITH_PROCESSOR},
    {ZYDIS_MNEMONIC_FNSTCW, translate_read_x87_control, run_read_x87_control},
    {0},
};
