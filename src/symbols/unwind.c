#include "symbols/unwind.h"

#include "symbols/frame_rule.h"
#include "symbols/symbolizer_private.h"

#include <stdlib.h>

typedef struct {
    bool was_sought;
    Binary *binary;
} ModuleBinary;

struct Unwinder {
    Symbolizer *symbolizer;
    const Profile *profile;
    GArray *binaries; /* of ModuleBinary, by module */
    GPtrArray *rules; /* of FrameRule, by location; NULL until it is needed */
};

static void clear_module_binary(void *item)
{
    g_clear_pointer(&((ModuleBinary *)item)->binary, binary_unref);
}

Unwinder *unwinder_new(Symbolizer *symbolizer, const Profile *profile)
{
    Unwinder *unwinder = g_new(Unwinder, 1);
    *unwinder = (Unwinder){symbolizer, profile, g_array_new(FALSE, TRUE, sizeof(ModuleBinary)),
                           g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(unwinder->binaries, clear_module_binary);
    return unwinder;
}

void unwinder_free(Unwinder *unwinder)
{
    g_array_unref(unwinder->binaries);
    g_ptr_array_unref(unwinder->rules);
    g_free(unwinder);
}

uint64_t unwind_register_mask(uint16_t machine)
{
    const Architecture *architecture = architecture_of(machine);
    return architecture ? architecture->perf_mask : 0;
}

static Binary *binary_of(Unwinder *unwinder, ModuleId module)
{
    if (module >= unwinder->binaries->len)
        g_array_set_size(unwinder->binaries, module + 1);
    ModuleBinary *slot = &g_array_index(unwinder->binaries, ModuleBinary, module);
    if (!slot->was_sought && unwinder->symbolizer &&
        profile_module(unwinder->profile, module)->kind != MODULE_KERNEL)
        *slot = (ModuleBinary){
            true, symbolizer_binary_of(unwinder->symbolizer, unwinder->profile, module)};
    return slot->binary;
}

static FrameRule *work_out_rule(Unwinder *unwinder, const Architecture *architecture, LocationId id)
{
    const Location *location = profile_location(unwinder->profile, id);
    Binary *binary = binary_of(unwinder, location->module);
    uint64_t address;
    Dwarf_Frame *frame = NULL;
    if (binary && elf_file_machine(binary_file(binary)) == architecture->machine &&
        elf_file_offset_to_address(binary_file(binary), location->offset, &address))
        frame = binary_frame_at(binary, address);
    if (!frame)
        return frame_rule_of_frame_pointer(architecture);
    FrameRule *rule = frame_rule_from_dwarf(architecture, frame);
    free(frame);
    return rule;
}

static const FrameRule *rule_of(Unwinder *unwinder, const Architecture *architecture, LocationId id)
{
    if (id >= unwinder->rules->len)
        g_ptr_array_set_size(unwinder->rules, id + 1);
    if (!unwinder->rules->pdata[id])
        unwinder->rules->pdata[id] = work_out_rule(unwinder, architecture, id);
    return unwinder->rules->pdata[id];
}

static bool perf_register(const ThreadState *thread, unsigned number, uint64_t *value)
{
    uint64_t bit = UINT64_C(1) << number;
    if (!(thread->register_mask & bit))
        return false;
    size_t index = __builtin_popcountll(thread->register_mask & (bit - 1));
    memcpy(value, (const uint8_t *)thread->registers + index * sizeof *value, sizeof *value);
    return true;
}

static Registers registers_of(const ThreadState *thread, const Architecture *architecture)
{
    Registers registers = {0};
    for (unsigned number = 0; number < architecture->register_count; number++) {
        if (perf_register(thread, architecture->perf_numbers[number], &registers.values[number]))
            registers.known |= UINT32_C(1) << number;
    }
    return registers;
}

size_t unwinder_unwind(Unwinder *unwinder, const ThreadState *thread, LocateAddress locate,
                       void *data, LocationId *stack, size_t capacity)
{
    const Architecture *architecture = architecture_of(thread->machine);
    uint64_t address;
    if (!architecture || !perf_register(thread, architecture->perf_program_counter, &address))
        return 0;
    Registers registers = registers_of(thread, architecture);
    const uint64_t *stack_pointer = &registers.values[architecture->stack_pointer];
    StackCopy copy = {thread->stack, *stack_pointer, thread->stack_size};
    bool was_interrupted = true;
    size_t depth = 0;
    while (depth < capacity) {
        LocationId location = locate(data, was_interrupted ? address : address - 1);
        if (location == ID_NONE)
            break;
        stack[depth++] = location;
        const FrameRule *rule = rule_of(unwinder, architecture, location);
        uint64_t inner = *stack_pointer;
        if (!frame_rule_apply(rule, architecture, &copy, &registers))
            break;
        /* Stacks grow down. Only a function that has called nothing can have an empty frame. */
        bool has_moved_on = *stack_pointer > inner || (*stack_pointer == inner && was_interrupted);
        was_interrupted = frame_rule_is_signal(rule);
        address = registers.values[architecture->return_address] & architecture->address_mask;
        if (address == 0 || (!has_moved_on && !was_interrupted))
            break;
    }
    return depth;
}
