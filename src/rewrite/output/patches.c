#include "rewrite/output/patches.h"

#include "rewrite/code/tables.h"

static uint8_t *bytes_at(const NewCode *code, GByteArray *file, uint64_t address)
{
    return file->data + image_offset_of(code->program->image, address);
}

static void write_field(const NewCode *code, GByteArray *file, uint64_t field, uint64_t value)
{
    uint32_t low = (uint32_t)value;
    memcpy(bytes_at(code, file, field), &low, sizeof low);
}

static void patch_symbol(uint8_t *value_field, const CodePart *part, size_t section)
{
    uint8_t *entry = value_field - offsetof(Elf64_Sym, st_value);
    Elf64_Sym symbol;
    memcpy(&symbol, entry, sizeof symbol);
    symbol.st_value = part->code.start;
    symbol.st_size = span_size(part->code);
    symbol.st_shndx = section;
    memcpy(entry, &symbol, sizeof symbol);
}

void patch_addresses(const NewCode *code, size_t section, GByteArray *file)
{
    const Program *program = code->program;
    for (size_t i = 0; i < program->sites->len; i++) {
        const AddressSite *site = &g_array_index(program->sites, AddressSite, i);
        const Function *function = program_function(program, site->function);
        if (function->keeps_address || !code->bodies->pdata[site->function])
            continue;
        const CodePart *part = new_code_entry_part(code, function->code.start);
        if (site->kind == SITE_SYMBOL)
            patch_symbol(bytes_at(code, file, site->field), part, section);
        else if (site->kind == SITE_RELATIVE)
            write_field(code, file, site->field, part->code.start - (site->field + 4));
        else
            write_field(code, file, site->field, part->code.start);
    }
}

static void patch_slots(const NewCode *code, const Body *body, GByteArray *file)
{
    for (size_t i = 0; i < body->slots->len; i++) {
        const TableSlot *slot = &g_array_index(body->slots, TableSlot, i);
        uint64_t base = slot->is_distance ? slot->table : 0;
        write_field(code, file, slot->field, new_code_address(code, slot->target) - base);
    }
}

static void retarget_branches(const NewCode *code, const Function *function, GArray *instructions,
                              GByteArray *file)
{
    instructions_decode(code->program->image, function->code, instructions);
    for (size_t i = 0; i < instructions->len; i++) {
        const Instruction *branch = &g_array_index(instructions, Instruction, i);
        if (!instruction_is_direct_branch(branch) || branch->flow == FLOW_ODD_BRANCH ||
            branch->length - branch->field != 4 || span_holds(function->code, branch->target))
            continue;
        write_field(code, file, branch->address + branch->field,
                    new_code_address(code, branch->target) - instruction_end(branch));
    }
}

/* Up to `end`, nothing but padding follows the function. */
static bool has_padding(const NewCode *code, const Body *body, uint64_t end)
{
    const Program *program = code->program;
    uint64_t address = body->function->code.end;
    const Section *section = image_section_at(program->image, address - 1);
    if (address < end &&
        instruction_may_run_on(body_instruction(body, body->instructions->len - 1)))
        return false;
    for (Instruction padding; address < end; address += padding.length) {
        if (address >= section_span(section).end || program_function_at(program, address) ||
            !instruction_decode(program->image, address, &padding))
            return false;
        if (padding.flow != FLOW_NOP && padding.flow != FLOW_TRAP)
            return false;
    }
    return end <= section_span(section).end;
}

/* The rest of an instruction that the jump cuts is never run, and gets its old bytes back. */
static void undo_patches(const NewCode *code, const Body *body, Span jump, GByteArray *file)
{
    for (size_t i = 0; i < body->instructions->len; i++) {
        const Instruction *cut = body_instruction(body, i);
        if (cut->address >= jump.end)
            return;
        memcpy(bytes_at(code, file, cut->address),
               image_bytes(code->program->image, cut->address, cut->length), cut->length);
    }
}

static void patch_entry(const NewCode *code, const Body *body, GByteArray *file)
{
    Span old = body->function->code;
    size_t mark = landing_mark_size(code->program->image, old.start);
    Span jump = {old.start + mark, old.start + mark + JUMP_BYTES};
    if (jump.start >= old.end || !has_padding(code, body, jump.end) ||
        address_set_meets(&code->program->entered, (Span){jump.start + 1, jump.end}))
        return;
    uint64_t target = new_code_address(code, jump.start);
    if (target == jump.start)
        target = new_code_address(code, old.start) + mark;
    undo_patches(code, body, jump, file);
    *bytes_at(code, file, jump.start) = 0xe9;
    write_field(code, file, jump.start + 1, target - jump.end);
}

void patch_control_flow(const NewCode *code, const bool *is_hot, GByteArray *file)
{
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    for (size_t i = 0; i < code->bodies->len; i++) {
        const Function *function = program_function(code->program, i);
        const Body *body = code->bodies->pdata[i];
        bool will_run = bodies_find(code->bodies, code->program, function->jumps_back_to) ||
                        (!body && is_hot && is_hot[i]);
        if (will_run && function->is_understood)
            retarget_branches(code, function, instructions, file);
        if (body) {
            patch_slots(code, body, file);
            patch_entry(code, body, file);
        }
    }
}
