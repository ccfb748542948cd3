#include "rewrite/match/shape.h"

#include "base/order.h"
#include "profile/profile.h"
#include "rewrite/elf/relocations.h"

#include <Zydis/Zydis.h>

enum { SHORTEST_STRING = 2, LONGEST_STRING = 48, STACK_POINTER = 4, SUMMARY_BITS = 64 };

/* 0 unless read-only text lies there. Strings tell apart functions that are otherwise alike. */
static uint64_t hash_string(const ElfImage *image, uint64_t address)
{
    const Section *section = image_section_at(image, address);
    if (!section || (section->header.sh_flags & (SHF_WRITE | SHF_EXECINSTR)))
        return 0;
    uint64_t hash = 0;
    for (size_t length = 0; length < LONGEST_STRING; length++) {
        const uint8_t *byte = image_bytes(image, address + length, 1);
        if (!byte || !*byte)
            return length >= SHORTEST_STRING ? hash : 0;
        if (!g_ascii_isprint(*byte) && !g_ascii_isspace(*byte))
            return 0;
        hash = hash_mix(hash, *byte);
    }
    return hash;
}

/* 0 unless it calls or jumps to another file's function. */
static uint64_t hash_import(const Program *program, const Instruction *instruction)
{
    const ElfImage *image = program->image;
    uint64_t slot = instruction_is_direct_branch(instruction)
                        ? plt_entry_slot(image, instruction->target)
                        : instruction->target;
    const Relocation *relocation = slot ? relocations_find(program->relocations, slot) : NULL;
    const Section *table = relocation ? image_section_of_type(image, SHT_DYNSYM) : NULL;
    Elf64_Sym symbol;
    if (!table || !dynamic_symbol_read(image, relocation->symbol, &symbol))
        return 0;
    return g_str_hash(image_string(image, table->header.sh_link, symbol.st_name) ?: "");
}

static bool uses_stack(const ZydisDecodedInstruction *decoded)
{
    return (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) && decoded->raw.sib.base == STACK_POINTER &&
           !decoded->raw.rex.B;
}

static bool is_move(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_PUSH ||
           mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_JMP;
}

static uint64_t hash_operands(const Program *program, const Instruction *instruction,
                              const ZydisDecodedInstruction *decoded)
{
    if (instruction_is_call(instruction))
        return hash_import(program, instruction);
    if (instruction_ends_block(instruction))
        return 0;
    uint64_t constant = instruction->immediate ? hash_string(program->image, instruction->immediate)
                                               : decoded->raw.imm[0].value.u;
    if (instruction->operand == OPERAND_NONE)
        return hash_mix(constant * 3, uses_stack(decoded) ? 1 : decoded->raw.disp.value);
    bool is_address = instruction->operand == OPERAND_ADDRESS;
    return hash_mix(constant * 3,
                    is_address ? hash_string(program->image, instruction->target) : 2);
}

static bool copies_register(const ZydisDecodedInstruction *decoded)
{
    enum { REGISTER_OPERAND = 3 };
    bool names_memory = (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
                        decoded->raw.modrm.mod != REGISTER_OPERAND;
    return is_move(decoded->mnemonic) && !decoded->raw.imm[0].size &&
           (!names_memory || uses_stack(decoded));
}

static void hash_instruction(const Program *program, const ZydisDecoder *decoder,
                             const Instruction *instruction, Shape *shape, ShapeBlock *block)
{
    ZydisDecodedInstruction decoded;
    const uint8_t *bytes = image_bytes(program->image, instruction->address, instruction->length);
    if (instruction->flow == FLOW_JUMP ||
        ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(decoder, NULL, bytes, instruction->length, &decoded)) ||
        (instruction->flow == FLOW_PLAIN && copies_register(&decoded)))
        return;
    /* A condition and its opposite differ in the lowest bit. */
    uint64_t opcode = instruction->flow == FLOW_CONDITIONAL
                          ? ZYDIS_MNEMONIC_MAX_VALUE + 1U + instruction->condition / 2
                          : decoded.mnemonic;
    uint64_t exact = hash_mix(hash_mix(0, opcode), hash_operands(program, instruction, &decoded));
    /* Sums, since the scheduler changes the order. */
    block->exact += exact;
    block->loose += is_move(decoded.mnemonic) ? 0 : hash_mix(0, opcode);
    block->summary |= UINT64_C(1) << exact % SUMMARY_BITS;
    block->summary |= UINT64_C(1) << hash_mix(0, opcode) % SUMMARY_BITS;
    g_array_append_val(shape->features, (uint32_t){exact});
}

static void find_blocks(const Program *program, Shape *shape)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    bool starts_block = true;
    for (uint32_t i = 0; i < shape->instructions->len; i++) {
        const Instruction *instruction = shape_instruction(shape, i);
        starts_block |= address_set_has(&program->entered, instruction->address);
        if (instruction->flow == FLOW_NOP)
            continue;
        if (starts_block)
            g_array_append_val(shape->blocks, ((ShapeBlock){i, i, NO_BLOCK, NO_BLOCK}));
        ShapeBlock *block = &g_array_index(shape->blocks, ShapeBlock, shape->blocks->len - 1);
        block->last = i;
        hash_instruction(program, &decoder, instruction, shape, block);
        starts_block = instruction_ends_block(instruction);
    }
}

static void link_blocks(Shape *shape)
{
    for (uint32_t i = 0; i < shape->blocks->len; i++) {
        ShapeBlock *block = &g_array_index(shape->blocks, ShapeBlock, i);
        const Instruction *last = shape_last(shape, i);
        if (last->flow == FLOW_CONDITIONAL)
            block->taken = shape_destination(shape, last->target);
        if (last->flow == FLOW_JUMP)
            block->next = shape_destination(shape, last->target);
        else if (instruction_may_run_on(last))
            block->next = shape_destination(shape, instruction_end(last));
    }
}

Shape *shape_read(const Program *program, size_t function)
{
    const Function *found = program_function(program, function);
    g_autoptr(Shape) shape = g_new(Shape, 1);
    *shape = (Shape){
        .code = found->code,
        .instructions = g_array_new(FALSE, FALSE, sizeof(Instruction)),
        .blocks = g_array_new(FALSE, FALSE, sizeof(ShapeBlock)),
        .features = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    if (!found->is_understood || found->obstacle == OBSTACLE_PLT ||
        !instructions_decode(program->image, found->code, shape->instructions))
        return NULL;
    find_blocks(program, shape);
    link_blocks(shape);
    g_array_sort(shape->features, compare_u32);
    return shape->blocks->len > 0 ? g_steal_pointer(&shape) : NULL;
}

void shape_free(Shape *shape)
{
    if (!shape)
        return;
    g_array_unref(shape->instructions);
    g_array_unref(shape->blocks);
    g_array_unref(shape->features);
    g_free(shape);
}

uint32_t shape_block_at(const Shape *shape, uint64_t address)
{
    if (!span_holds(shape->code, address))
        return NO_BLOCK;
    size_t before =
        COUNT_LEADING(i, shape->blocks->len, instruction_end(shape_last(shape, i)) <= address);
    return before < shape->blocks->len ? before : NO_BLOCK;
}

uint32_t shape_destination(const Shape *shape, uint64_t address)
{
    uint32_t block = shape_block_at(shape, address);
    if (block == NO_BLOCK || shape_first(shape, block)->flow != FLOW_JUMP)
        return block;
    uint32_t further = shape_block_at(shape, shape_first(shape, block)->target);
    return further == NO_BLOCK ? block : further;
}

double shapes_similarity(const Shape *left, const Shape *right)
{
    size_t shared = 0;
    for (size_t i = 0, j = 0; i < left->features->len && j < right->features->len;) {
        uint32_t mine = g_array_index(left->features, uint32_t, i);
        uint32_t theirs = g_array_index(right->features, uint32_t, j);
        shared += mine == theirs;
        i += mine <= theirs;
        j += theirs <= mine;
    }
    size_t total = (size_t)left->features->len + right->features->len;
    return total > 0 ? 2.0 * (double)shared / (double)total : 1;
}

uint32_t function_starting(const Program *program, uint64_t address)
{
    const Function *function = program_function_starting(program, address);
    return function && function->obstacle != OBSTACLE_PLT ? program_index_of(program, function)
                                                          : NO_FUNCTION;
}

uint32_t shape_callee(const Program *program, const Shape *shape, const Instruction *instruction)
{
    if (!instruction_is_direct_branch(instruction) || span_holds(shape->code, instruction->target))
        return NO_FUNCTION;
    return function_starting(program, instruction->target);
}
