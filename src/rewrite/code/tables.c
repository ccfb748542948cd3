#include "rewrite/code/tables.h"

#include "rewrite/code/instruction.h"
#include "rewrite/elf/relocations.h"

#include <Zydis/Zydis.h>

/* How far compilers move the addition of a table's address ahead of the jump. */
enum { LONGEST_DISPATCH = 64 };

typedef struct {
    const Program *program;
    const Function *function;
    const GArray *instructions;
    GArray *slots;
    GHashTable *seen; /* addresses of tables and slots */
} TableSearch;

typedef struct {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Decoded;

static const Instruction *instruction_number(const TableSearch *search, size_t index)
{
    return &g_array_index(search->instructions, Instruction, index);
}

static Decoded decode_operands(const TableSearch *search, size_t index)
{
    const Instruction *instruction = instruction_number(search, index);
    const uint8_t *bytes =
        image_bytes(search->program->image, instruction->address, instruction->length);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    Decoded decoded = {0};
    ZydisDecoderDecodeFull(&decoder, bytes, instruction->length, &decoded.instruction,
                           decoded.operands);
    return decoded;
}

static uint32_t register_bit(ZydisRegister name)
{
    bool is_general = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return is_general ? 1U << (name - ZYDIS_REGISTER_RAX) : 0;
}

static uint32_t operand_bit(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_bit(operand->reg.value) : 0;
}

/* Goes back from instruction `*index` to the last that writes one of the registers. */
static bool find_writer(const TableSearch *search, size_t *index, uint32_t registers,
                        Decoded *writer)
{
    for (size_t passed = 0; registers && *index > 0 && passed < LONGEST_DISPATCH; passed++) {
        if (!instruction_may_run_on(instruction_number(search, --*index)))
            break;
        *writer = decode_operands(search, *index);
        const ZydisDecodedOperand *first = &writer->operands[0];
        if (first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            (registers & register_bit(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
                                                                       first->reg.value))))
            return true;
    }
    return false;
}

static uint32_t summands_of(const Decoded *sum)
{
    const ZydisDecodedOperand *source = &sum->operands[1];
    if (sum->instruction.mnemonic == ZYDIS_MNEMONIC_ADD && operand_bit(source))
        return operand_bit(&sum->operands[0]) | operand_bit(source);
    if (sum->instruction.mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.scale == 1 &&
        source->mem.disp.value == 0)
        return register_bit(source->mem.base) | register_bit(source->mem.index);
    return 0;
}

/* The bit of TABLE in `movslq (TABLE, INDEX, 4), SLOT; add TABLE, SLOT; jmp *SLOT`; or 0. */
static uint32_t find_table_register(const TableSearch *search, size_t index)
{
    Decoded decoded = decode_operands(search, index);
    if (!find_writer(search, &index, operand_bit(&decoded.operands[0]), &decoded))
        return 0;
    uint32_t summands = summands_of(&decoded);
    if (!find_writer(search, &index, summands, &decoded))
        return 0;
    const ZydisDecodedOperand *slot = &decoded.operands[1];
    if (decoded.instruction.mnemonic != ZYDIS_MNEMONIC_MOVSXD ||
        slot->type != ZYDIS_OPERAND_TYPE_MEMORY || slot->mem.scale != 4 ||
        slot->mem.disp.value != 0)
        return 0;
    uint32_t table = register_bit(slot->mem.base);
    return (summands ^ operand_bit(&decoded.operands[0])) == table ? table : 0;
}

static bool is_new(TableSearch *search, uint64_t address)
{
    return g_hash_table_add(search->seen, GSIZE_TO_POINTER(address));
}

/* False if the slot cannot be part of a table. One that leads out of the function is passed. */
static bool take_slot(TableSearch *search, TableSlot slot, uint64_t target)
{
    Span code = search->function->code;
    if (!span_holds(code, target) || target == code.start)
        return span_holds(search->program->image->code, target);
    if (!instructions_find(search->instructions, target))
        return false;
    slot.target = target;
    g_array_append_val(search->slots, slot);
    return true;
}

/* Data that follows a table has an address of its own, which something refers to. */
static void take_distances(TableSearch *search, uint64_t table)
{
    const Program *program = search->program;
    const Section *section = image_section_at(program->image, table);
    if (!section || (section->header.sh_flags & (SHF_WRITE | SHF_EXECINSTR)) || table % 4 != 0)
        return;
    for (uint64_t field = table; field + 4 <= section_span(section).end; field += 4) {
        Span bytes = {MAX(field, table + 1), field + 4};
        uint64_t target = table + image_s32(program->image, field);
        if (address_set_meets(&program->referenced, bytes) ||
            !take_slot(search, (TableSlot){field, table, .is_distance = true}, target))
            return;
    }
}

static void take_pointers(TableSearch *search, uint64_t table)
{
    const Program *program = search->program;
    const Section *section = image_section_at(program->image, table);
    if (!section || section_is_code(section) || table % 8 != 0)
        return;
    bool is_relocated = image_is_position_independent(program->image);
    for (uint64_t slot = table; slot + 8 <= section_span(section).end; slot += 8) {
        uint64_t field = slot;
        if (is_relocated) {
            const Relocation *relocation = relocations_find(program->relocations, slot);
            field =
                relocation && relocation->type == R_X86_64_RELATIVE ? relocation->addend_field : 0;
        }
        uint64_t target = field ? image_u64(program->image, field) : 0;
        /* An interpreter's table has holes for the opcodes that it lacks. */
        bool is_hole = slot > table && target == 0 && image_u64(program->image, slot) == 0;
        if (address_set_meets(&program->referenced, (Span){MAX(slot, table + 1), slot + 8}))
            return;
        if (!is_new(search, slot) ||
            !(is_hole || take_slot(search, (TableSlot){field, table}, target)))
            return;
    }
}

/* One word that equals the address of an instruction may be any number. Two make a table. */
static void take_unrelocated_pointers(TableSearch *search, uint64_t table)
{
    size_t before = search->slots->len;
    take_pointers(search, table);
    if (search->slots->len == before + 1)
        g_array_set_size(search->slots, before);
}

static void take_tables(TableSearch *search, size_t index, uint32_t table_registers)
{
    const Instruction *instruction = instruction_number(search, index);
    if (instruction->operand == OPERAND_ADDRESS && table_registers) {
        Decoded lea = decode_operands(search, index);
        if ((operand_bit(&lea.operands[0]) & table_registers) &&
            is_new(search, instruction->target + 1))
            take_distances(search, instruction->target);
    }
    if (image_is_position_independent(search->program->image)) {
        if (instruction->operand == OPERAND_ADDRESS)
            take_pointers(search, instruction->target);
        return;
    }
    if (instruction->operand == OPERAND_ADDRESS || instruction->operand == OPERAND_ABSOLUTE)
        take_unrelocated_pointers(search, instruction->target);
    take_unrelocated_pointers(search, instruction->immediate);
}

/* Code that has a table's address for anything but a jump may load, store and compare its slots. */
static void mark_labels(const TableSearch *search)
{
    g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < search->instructions->len; i++) {
        const Instruction *user = instruction_number(search, i);
        if (user->flow != FLOW_INDIRECT_JUMP && user->operand != OPERAND_NONE)
            g_hash_table_add(loaded, GUINT_TO_POINTER(user->target));
        if (user->immediate)
            g_hash_table_add(loaded, GUINT_TO_POINTER(user->immediate));
    }
    bool is_relocated = image_is_position_independent(search->program->image);
    for (size_t i = 0; i < search->slots->len; i++) {
        TableSlot *slot = &g_array_index(search->slots, TableSlot, i);
        slot->is_label =
            !slot->is_distance &&
            (is_relocated || g_hash_table_contains(loaded, GUINT_TO_POINTER(slot->table)));
    }
}

GArray *tables_find(const Program *program, const Function *function, const GArray *instructions)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(TableSlot));
    TableSearch search = {program, function, instructions, slots, seen};
    bool dispatches = false;
    uint32_t table_registers = 0;
    for (size_t i = 0; i < instructions->len; i++) {
        if (instruction_number(&search, i)->flow != FLOW_INDIRECT_JUMP)
            continue;
        dispatches = true;
        table_registers |= find_table_register(&search, i);
    }
    for (size_t i = 0; dispatches && i < instructions->len; i++)
        take_tables(&search, i, table_registers);
    if (slots->len > 0)
        mark_labels(&search);
    return slots;
}
