#include "rewrite/code/body.h"

#include "base/order.h"
#include "rewrite/code/tables.h"
#include "rewrite/elf/probes.h"

static Obstacle read_frame(const Program *program, Body *body)
{
    const ElfImage *image = program->image;
    if (!fde_read(image, body->function->record, &body->fde) || body->fde.cie.is_signal_frame ||
        !unwind_rules_read(program->rulebook, &body->fde, &body->rules) ||
        body->rules.may_use_address)
        return OBSTACLE_UNWIND_RULES;
    if (!exception_table_read(image, &body->fde, &body->exceptions))
        return OBSTACLE_EXCEPTION_TABLE;
    for (size_t i = 0; body->exceptions.sites && i < body->instructions->len; i++) {
        const Instruction *call = body_instruction(body, i);
        if (instruction_is_call(call) && instruction_end(call) > body->exceptions.known_end)
            return OBSTACLE_EXCEPTION_TABLE;
    }
    return OBSTACLE_NONE;
}

static Obstacle judge_call(const Body *body, size_t index)
{
    const Instruction *call = body_instruction(body, index);
    Span code = body->function->code;
    if (call->flow == FLOW_CALL && span_holds(code, call->target) && call->target != code.start)
        return OBSTACLE_RETURN_ADDRESS;
    /* __morestack runs the function from just after the `ret` that follows its call. */
    if (index + 2 < body->instructions->len &&
        body_instruction(body, index + 1)->flow == FLOW_RETURN)
        return OBSTACLE_RETURN_ADDRESS;
    return OBSTACLE_NONE;
}

/* Nothing says how to unwind after its last instruction, unless that leaves the stack alone. */
static bool runs_on(const Body *body)
{
    const Instruction *last = block_last(body, body_block(body, body->blocks->len - 1));
    return last->flow == FLOW_PLAIN && instruction_end(last) == body->function->code.end;
}

static Obstacle judge_instructions(const Body *body)
{
    if (runs_on(body))
        return OBSTACLE_RUNS_ON;
    for (size_t i = 0; i < body->instructions->len; i++) {
        const Instruction *instruction = body_instruction(body, i);
        if (instruction->flow == FLOW_ODD_BRANCH)
            return OBSTACLE_ODD_BRANCH;
        if (instruction_is_call(instruction) && judge_call(body, i) != OBSTACLE_NONE)
            return OBSTACLE_RETURN_ADDRESS;
    }
    return OBSTACLE_NONE;
}

static bool is_system_call(const Program *program, const Instruction *instruction)
{
    return instruction->length == 2 &&
           memcmp(image_bytes(program->image, instruction->address, 2), "\x0f\x05", 2) == 0;
}

/* Labels are compared with each other, so all words that equal one move, or none. */
static bool has_other_label_words(const Program *program, const Body *body)
{
    const uint32_t *words = (const uint32_t *)program->words->data;
    size_t count = program->words->len;
    g_auto(AddressSet) labels = address_set_over(body->function->code);
    size_t equal_words = 0;
    for (size_t i = 0; i < body->slots->len; i++) {
        const TableSlot *slot = &g_array_index(body->slots, TableSlot, i);
        if (!slot->is_label || address_set_has(&labels, slot->target))
            continue;
        address_set_add(&labels, slot->target);
        equal_words += COUNT_LEADING(j, count, words[j] <= slot->target) -
                       COUNT_LEADING(j, count, words[j] < slot->target);
    }
    size_t patched = 0;
    for (size_t i = 0; i < body->slots->len; i++) {
        const TableSlot *slot = &g_array_index(body->slots, TableSlot, i);
        patched += !slot->is_distance && address_set_has(&labels, slot->target);
    }
    return patched < equal_words + body->function->inner_pointers;
}

/* Collectors and signal handlers look code up by its address, in tables that would miss a copy. */
static Obstacle judge_pointers(const Program *program, const Body *body)
{
    if (has_other_label_words(program, body))
        return OBSTACLE_INNER_POINTER;
    g_auto(AddressSet) labels = address_set_over(body->function->code);
    for (size_t i = 0; i < body->slots->len; i++)
        address_set_add(&labels, g_array_index(body->slots, TableSlot, i).target);
    /* Without relocations many numbers look like pointers, so only return addresses count. */
    for (size_t i = 0; i + 1 < body->instructions->len; i++) {
        const Instruction *instruction = body_instruction(body, i);
        uint64_t after = instruction_end(instruction);
        if (address_set_has(&program->held, after) && !address_set_has(&labels, after) &&
            (instruction_is_call(instruction) || is_system_call(program, instruction)))
            return OBSTACLE_INNER_POINTER;
    }
    return OBSTACLE_NONE;
}

static void keep_probes(const Program *program, Body *body)
{
    for (size_t i = 0; program->probes->len > 0 && i < body->instructions->len; i++) {
        Instruction *instruction = &g_array_index(body->instructions, Instruction, i);
        if (instruction->flow == FLOW_NOP && probes_find(program->probes, instruction->address))
            instruction->flow = FLOW_PLAIN;
    }
}

static void find_blocks(const Program *program, Body *body)
{
    bool starts_block = true;
    for (uint32_t i = 0; i < body->instructions->len; i++) {
        const Instruction *instruction = body_instruction(body, i);
        starts_block |= address_set_has(&program->entered, instruction->address);
        if (instruction->flow == FLOW_NOP)
            continue;
        if (starts_block) {
            Block block = {.first = i, .taken = NO_BLOCK, .next = NO_BLOCK};
            g_array_append_val(body->blocks, block);
        }
        body_block(body, body->blocks->len - 1)->last = i;
        starts_block = instruction_ends_block(instruction);
    }
}

static void link_blocks(Body *body)
{
    for (uint32_t i = 0; i < body->blocks->len; i++) {
        Block *block = body_block(body, i);
        const Instruction *last = block_last(body, block);
        if (last->flow == FLOW_JUMP || last->flow == FLOW_CONDITIONAL)
            block->taken = body_block_starting(body, last->target);
        if (instruction_may_run_on(last) && i + 1 < body->blocks->len)
            block->next = i + 1;
    }
}

/* Code that nothing leads to is reached, if at all, by adding to the function's address. */
static bool has_hidden_blocks(const Program *program, const Body *body)
{
    for (size_t i = 1; i < body->blocks->len; i++) {
        const Block *before = body_block(body, i - 1);
        const Instruction *first = block_first(body, body_block(body, i));
        Span way_in = {instruction_end(block_last(body, before)), first->address + 1};
        if (before->next == NO_BLOCK && !address_set_meets(&program->entered, way_in) &&
            first->flow != FLOW_TRAP)
            return true;
    }
    return false;
}

static Obstacle read_body(const Program *program, Body *body)
{
    if (!instructions_decode(program->image, body->function->code, body->instructions))
        return OBSTACLE_UNDECODABLE;
    keep_probes(program, body);
    find_blocks(program, body);
    if (body->blocks->len == 0)
        return OBSTACLE_UNDECODABLE;
    link_blocks(body);
    body->slots = tables_find(program, body->function, body->instructions);
    return judge_instructions(body) ?: judge_pointers(program, body) ?: read_frame(program, body);
}

Body *body_read(const Program *program, Function *function)
{
    if (function->obstacle != OBSTACLE_NONE)
        return NULL;
    g_autoptr(Body) body = g_new0(Body, 1);
    body->function = function;
    body->instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    body->blocks = g_array_new(FALSE, FALSE, sizeof(Block));
    body->transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
    function->obstacle = read_body(program, body);
    if (function->obstacle != OBSTACLE_NONE)
        return NULL;
    function->keeps_address |= has_hidden_blocks(program, body);
    for (size_t i = 0; i < body->slots->len; i++)
        body->has_labels |= g_array_index(body->slots, TableSlot, i).is_label;
    return g_steal_pointer(&body);
}

void body_free(Body *body)
{
    if (!body)
        return;
    unwind_rules_clear(&body->rules);
    exception_table_clear(&body->exceptions);
    g_clear_pointer(&body->slots, g_array_unref);
    g_array_unref(body->transfers);
    g_array_unref(body->blocks);
    g_array_unref(body->instructions);
    g_free(body);
}

uint32_t body_block_at(const Body *body, uint64_t address)
{
    if (!span_holds(body->function->code, address))
        return NO_BLOCK;
    size_t before = COUNT_LEADING(
        i, body->blocks->len, instruction_end(block_last(body, body_block(body, i))) <= address);
    return before < body->blocks->len ? before : NO_BLOCK;
}

uint32_t body_block_starting(const Body *body, uint64_t address)
{
    uint32_t index = body_block_at(body, address);
    if (index == NO_BLOCK)
        return NO_BLOCK;
    uint64_t start = block_first(body, body_block(body, index))->address;
    bool is_nop_before = address < start && instructions_find(body->instructions, address);
    return address == start || is_nop_before ? index : NO_BLOCK;
}

GPtrArray *bodies_read(const Program *program, const bool *is_wanted)
{
    GPtrArray *bodies = g_ptr_array_new_with_free_func((GDestroyNotify)body_free);
    for (size_t i = 0; i < program->functions->len; i++) {
        bool wanted = !is_wanted || is_wanted[i];
        g_ptr_array_add(bodies, wanted ? body_read(program, program_function(program, i)) : NULL);
    }
    return bodies;
}

Body *bodies_find(const GPtrArray *bodies, const Program *program, uint64_t address)
{
    const Function *function = program_function_at(program, address);
    return function ? bodies->pdata[program_index_of(program, function)] : NULL;
}

size_t bodies_count(const GPtrArray *bodies)
{
    size_t count = 0;
    for (size_t i = 0; i < bodies->len; i++)
        count += bodies->pdata[i] != NULL;
    return count;
}

void bodies_drop(GPtrArray *bodies, const Program *program, size_t index, Obstacle obstacle)
{
    body_free(g_steal_pointer(&bodies->pdata[index]));
    function_obstruct(program_function(program, index), obstacle);
}
