#include "rewrite/code/counts.h"

#include "base/order.h"
#include "rewrite/elf/names.h"
#include "rewrite/elf/relocations.h"

/* Below this, one sample is more than the shares that are worth showing. */
enum { ENOUGH_SAMPLES = 1000, AVERAGE_INSTRUCTION_BYTES = 4 };

static void mark_hot(const Program *program, Heat *heat, uint64_t address)
{
    const Function *function = program_function_at(program, address);
    if (function)
        heat->is_hot[program_index_of(program, function)] = true;
}

static void add_time(const Program *program, Heat *heat, uint64_t address, double time)
{
    const Function *function = program_function_at(program, address);
    *(function ? &heat->time[program_index_of(program, function)] : &heat->time_elsewhere) += time;
}

Heat heat_measure(const Program *program, const CodeProfile *profile)
{
    size_t count = program->functions->len;
    Heat heat = {g_new0(bool, count), g_new0(double, count)};
    bool by_samples =
        profile->ranges->len == 0 || code_profile_total(profile->samples) >= ENOUGH_SAMPLES;
    for (size_t i = 0; i < profile->branches->len; i++) {
        mark_hot(program, &heat, g_array_index(profile->branches, AddressPair, i).from);
        mark_hot(program, &heat, g_array_index(profile->branches, AddressPair, i).to);
    }
    for (size_t i = 0; i < profile->ranges->len; i++) {
        AddressPair range = g_array_index(profile->ranges, AddressPair, i);
        uint64_t bytes = range.to - range.from + AVERAGE_INSTRUCTION_BYTES;
        mark_hot(program, &heat, range.from);
        if (!by_samples)
            add_time(program, &heat, range.from, (double)range.count * (double)bytes);
    }
    for (size_t i = 0; by_samples && i < profile->samples->len; i++) {
        AddressPair sample = g_array_index(profile->samples, AddressPair, i);
        add_time(program, &heat, sample.from, (double)sample.count);
        if (profile->branches->len == 0)
            mark_hot(program, &heat, sample.from);
    }
    return heat;
}

void heat_clear(Heat *heat)
{
    g_clear_pointer(&heat->is_hot, g_free);
    g_clear_pointer(&heat->time, g_free);
}

static void add_to(uint64_t *total, uint64_t count)
{
    *total = saturating_add(*total, count);
}

static void apply_range(Body *body, AddressPair range)
{
    uint32_t first = body_block_at(body, range.from);
    uint32_t last = body_block_at(body, range.to);
    if (first == NO_BLOCK || last == NO_BLOCK)
        return;
    for (uint32_t i = first; i < last; i++) {
        if (body_block(body, i)->next == NO_BLOCK)
            return;
    }
    for (uint32_t i = first; i < last; i++) {
        add_to(&body_block(body, i)->next_count, range.count);
        body_block(body, i)->has_run = true;
    }
    body_block(body, last)->has_run = true;
}

/* A rewritten file leaves out a jump to the block that follows, so its profile passes over it. */
static bool follow_edge(Body *body, uint32_t successor, uint64_t *edge_count, uint32_t goal,
                        uint64_t count)
{
    if (successor == NO_BLOCK)
        return false;
    Block *block = body_block(body, successor);
    if (successor != goal) {
        if (block_first(body, block)->flow != FLOW_JUMP || block->taken != goal)
            return false;
        add_to(&block->taken_count, count);
    }
    add_to(edge_count, count);
    block->has_run = body_block(body, goal)->has_run = true;
    return true;
}

static bool apply_inner_branch(Body *body, const Instruction *source, AddressPair branch)
{
    uint32_t from = body_block_at(body, branch.from);
    uint32_t goal = body_block_starting(body, branch.to);
    if (from == NO_BLOCK || goal == NO_BLOCK)
        return false;
    Block *block = body_block(body, from);
    block->has_run = true;
    if (source->flow == FLOW_INDIRECT_JUMP)
        body_block(body, goal)->has_run = true;
    if (instruction_is_call(source) && goal == 0)
        return false;
    if (block->next != goal &&
        follow_edge(body, block->taken, &block->taken_count, goal, branch.count))
        return true;
    return follow_edge(body, block->next, &block->next_count, goal, branch.count);
}

/* A library calls its own functions through the PLT, and they should still be near their callers.
 */
static uint64_t callee_of(const Program *program, uint64_t target)
{
    uint64_t slot = plt_entry_slot(program->image, target);
    const Relocation *relocation = slot ? relocations_find(program->relocations, slot) : NULL;
    Elf64_Sym symbol;
    if (relocation && dynamic_symbol_read(program->image, relocation->symbol, &symbol) &&
        symbol_is_function(&symbol))
        return symbol.st_value;
    return target;
}

static void apply_branch(const Program *program, GPtrArray *bodies, AddressPair branch)
{
    Body *body = bodies_find(bodies, program, branch.from);
    if (!body) {
        const Function *caller = program_function_at(program, branch.from);
        Body *callee = bodies_find(bodies, program, branch.to);
        bool is_counted_at_call = caller && caller->obstacle == OBSTACLE_PLT;
        if (callee && callee->function->code.start == branch.to && !is_counted_at_call)
            add_to(&callee->entry_count, branch.count);
        return;
    }
    const Instruction *source = instructions_find(body->instructions, branch.from);
    if (!source || source->flow == FLOW_RETURN || apply_inner_branch(body, source, branch))
        return;
    uint64_t target = callee_of(program, branch.to);
    bool stays_inside = span_holds(body->function->code, target);
    bool is_dispatch = source->flow == FLOW_INDIRECT_JUMP && stays_inside;
    bool is_call = instruction_is_call(source) || (instruction_ends_block(source) && !stays_inside);
    if (is_dispatch || (is_call && program_function_starting(program, target))) {
        Transfer transfer = {source - body_instruction(body, 0), target, branch.count};
        g_array_append_val(body->transfers, transfer);
    }
}

static int by_instruction(const void *left, const void *right)
{
    const Transfer *first = left;
    const Transfer *second = right;
    return larger_first(second->instruction, first->instruction)
               ?: larger_first(second->target, first->target);
}

static void apply_sample(Body *body, AddressPair sample)
{
    uint32_t index = body_block_at(body, sample.from);
    if (index == NO_BLOCK)
        return;
    add_to(&body_block(body, index)->sample_count, sample.count);
    body_block(body, index)->has_run = true;
}

void counts_apply(const Program *program, const CodeProfile *profile, GPtrArray *bodies)
{
    for (size_t i = 0; i < profile->branches->len; i++)
        apply_branch(program, bodies, g_array_index(profile->branches, AddressPair, i));
    for (size_t i = 0; i < profile->ranges->len; i++) {
        AddressPair range = g_array_index(profile->ranges, AddressPair, i);
        Body *body = bodies_find(bodies, program, range.from);
        if (body)
            apply_range(body, range);
    }
    for (size_t i = 0; profile->branches->len == 0 && i < profile->samples->len; i++) {
        AddressPair sample = g_array_index(profile->samples, AddressPair, i);
        Body *body = bodies_find(bodies, program, sample.from);
        if (body)
            apply_sample(body, sample);
    }
    for (size_t i = 0; i < bodies->len; i++) {
        Body *body = bodies->pdata[i];
        if (body)
            g_array_sort(body->transfers, by_instruction);
    }
}
