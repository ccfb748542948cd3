#include "rewrite/code/code_search.h"

#include "base/order.h"
#include "rewrite/code/instruction.h"

enum {
    WIDEST_ACCESS = 64,
    /* A table that leads into the function that takes its address does so in its first slots. */
    TELLING_SLOTS = 8,
    /* Compilers also take addresses just outside an array, and those may lie in a table. */
    MOST_ADDRESSES_IN_A_TABLE = 8,
};

/* Data whose address a lea takes. */
typedef struct {
    uint32_t address;
    bool is_table;
} Base;

typedef struct {
    Search *all;
    GArray *bases; /* of Base */
    uint64_t got;
} CodeSearch;

static void note_base(CodeSearch *search, uint64_t address, Span user)
{
    Cursor slots = image_cursor(search->all->image, address);
    Base base = {.address = address};
    if (address % 4 != 0 || cursor_left(&slots) < 4)
        return;
    for (size_t i = 0; i < TELLING_SLOTS; i++)
        base.is_table |= span_holds(user, address + (int32_t)cursor_u32(&slots));
    g_array_append_val(search->bases, base);
}

static void note_lea(CodeSearch *search, const Function *function, const Instruction *lea)
{
    if (address_set_has(&search->all->starts, lea->target))
        search_add_site(search->all, lea->address + lea->field, lea->target, SITE_RELATIVE);
    else if (span_holds(search->all->image->code, lea->target))
        search_note_label(search->all, lea->target);
    note_base(search, lea->target, function->code);
}

static void note_branch(CodeSearch *search, Function *function, const Instruction *branch)
{
    address_set_add(&search->all->program->entered, branch->target);
    if (!span_holds(function->code, branch->target) && branch->flow != FLOW_CALL &&
        !address_set_has(&search->all->starts, branch->target))
        function->jumps_back_to = branch->target;
}

/* The large code model reaches a function by its distance from the GOT, in a movabs. */
static void note_distance(CodeSearch *search, const Instruction *instruction)
{
    if (instruction->length == 10 && search->got)
        search_pin(search->all,
                   search->got + image_u64(search->all->image, instruction->address + 2));
}

static void note_constant(CodeSearch *search, const Function *user, const GArray *instructions,
                          uint64_t value)
{
    search_note_address(search->all, value);
    address_set_add(&search->all->program->held, value);
    if (span_holds(user->code, value) && instructions_find(instructions, value))
        search_note_label(search->all, value);
}

static void note_instruction(CodeSearch *search, Function *function, const GArray *instructions,
                             const Instruction *instruction)
{
    uint64_t target = instruction->target;
    if (instruction_is_direct_branch(instruction)) {
        note_branch(search, function, instruction);
        return;
    }
    if (instruction->operand == OPERAND_ADDRESS)
        note_lea(search, function, instruction);
    if (instruction->operand == OPERAND_MEMORY && span_holds(search->all->image->code, target))
        address_set_add_span(&search->all->program->entered,
                             (Span){target, target + WIDEST_ACCESS});
    if (instruction->operand != OPERAND_ABSOLUTE)
        search_note_address(search->all, target);
    note_distance(search, instruction);
    if (!search->all->is_absolute)
        return;
    note_constant(search, function, instructions, instruction->immediate);
    if (instruction->operand == OPERAND_ABSOLUTE)
        note_constant(search, function, instructions, target);
}

static bool looks_like_short_branch(uint8_t opcode)
{
    return (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb;
}

/* Takes each byte for the start of an instruction. */
static void guess_references(CodeSearch *search, Span code)
{
    for (uint64_t address = code.start; address < code.end; address++) {
        Cursor bytes = image_cursor(search->all->image, address);
        uint8_t opcode = cursor_u8(&bytes);
        uint8_t second = cursor_u8(&bytes);
        if (looks_like_short_branch(opcode))
            address_set_add(&search->all->program->entered, address + 2 + (int8_t)second);
        if (search->all->is_absolute)
            search_note_address(search->all, (uint32_t)image_s32(search->all->image, address));
        if (opcode == 0xe8 || opcode == 0xe9)
            search_note_address(search->all,
                                address + 5 + image_s32(search->all->image, address + 1));

        uint64_t target = address + 6 + (int32_t)cursor_u32(&bytes);
        bool is_lea = opcode == 0x8d && (second & 0xc7) == 0x05;
        if (is_lea || (opcode == 0x0f && (second & 0xf0) == 0x80))
            search_note_address(search->all, target);
        if (is_lea) {
            search_pin(search->all, target);
            note_base(search, target, code);
        }
    }
}

static void search_section(CodeSearch *search, Span section, GArray *instructions)
{
    Program *program = search->all->program;
    size_t count = program->functions->len;
    size_t index =
        COUNT_LEADING(i, count, program_function(program, i)->code.start < section.start);
    uint64_t searched = section.start;
    for (; index < count && program_function(program, index)->code.start < section.end; index++) {
        Function *function = program_function(program, index);
        if (function->obstacle == OBSTACLE_UNDECODABLE)
            continue;
        if (!instructions_decode(search->all->image, function->code, instructions)) {
            function->obstacle = OBSTACLE_UNDECODABLE;
            function->is_understood = false;
            continue;
        }
        guess_references(search, (Span){searched, function->code.start});
        for (size_t i = 0; i < instructions->len; i++)
            note_instruction(search, function, instructions,
                             &g_array_index(instructions, Instruction, i));
        searched = function->code.end;
    }
    guess_references(search, (Span){searched, section.end});
}

static int by_address(const void *left, const void *right)
{
    const Base *first = left;
    const Base *second = right;
    return larger_first(second->address, first->address) ?: second->is_table - first->is_table;
}

static void note_table(CodeSearch *search, const Base *base, const Base *end)
{
    const Base *next = base + 1;
    for (size_t passed = 0; next < end && passed < MOST_ADDRESSES_IN_A_TABLE; next++) {
        if (next->address == next[-1].address)
            continue;
        if (next->is_table)
            break;
        passed++;
    }
    uint64_t limit = next < end ? next->address : ADDRESS_LIMIT;
    Cursor slots = image_cursor(search->all->image, base->address);
    while (base->address + slots.position < limit) {
        uint64_t target = base->address + (int32_t)cursor_u32(&slots);
        if (slots.failed || !span_holds(search->all->image->code, target))
            return;
        address_set_add(&search->all->program->entered, target);
        search_pin(search->all, target);
    }
}

/* Any data whose address is taken may be a table of distances from itself to code. */
static void search_tables(CodeSearch *search)
{
    g_array_sort(search->bases, by_address);
    const Base *bases = (const Base *)search->bases->data;
    for (size_t i = 0; i < search->bases->len; i++) {
        if (i == 0 || bases[i].address != bases[i - 1].address)
            note_table(search, &bases[i], bases + search->bases->len);
    }
}

void code_search_run(Search *all)
{
    const ElfImage *image = all->image;
    g_autoptr(GArray) bases = g_array_new(FALSE, FALSE, sizeof(Base));
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    CodeSearch search = {all, bases, image_dynamic_value(image, DT_PLTGOT)};
    for (size_t i = 0; i < image->mapped->len; i++) {
        if (section_is_code(image->mapped->pdata[i]))
            search_section(&search, section_span(image->mapped->pdata[i]), instructions);
    }
    search_tables(&search);
}
