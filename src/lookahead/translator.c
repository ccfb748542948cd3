#include "lookahead/translator.h"

void translator_init(Translator *translator)
{
    static const Rule *const FAMILIES[] = {
        MOVE_RULES,           ARITHMETIC_RULES,  SHIFT_RULES,       BIT_RULES,
        CONTROL_RULES,        STRING_RULES,      VECTOR_MOVE_RULES, VECTOR_SHUFFLE_RULES,
        VECTOR_INTEGER_RULES, VECTOR_TEXT_RULES, FLOAT_RULES,       MASK_RULES,
        ENVIRONMENT_RULES,
    };
    *translator = (Translator){.block = g_malloc(sizeof(Block) + MAX_BLOCK_OPS * sizeof(Op))};
    ZydisDecoderInit(&translator->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    /* Linux programs do not use MPX, so its instructions do nothing. */
    ZydisDecoderEnableMode(&translator->decoder, ZYDIS_DECODER_MODE_MPX, false);
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++)
        for (const Rule *rule = FAMILIES[i]; rule->translate; rule++)
            translator->rules[rule->mnemonic] = rule;
}

void translator_clear(Translator *translator)
{
    g_free(translator->block);
}

static Exit run_exit(G_GNUC_UNUSED Machine *machine, const Op *op)
{
    return op->variant;
}

/* Takes the write mask out of the operands, so that one rule serves VEX and EVEX. */
static void set_write_mask_aside(Translation *translation)
{
    ZydisDecodedInstruction *instruction = &translation->instruction;
    ZydisDecodedOperand *mask = &translation->operands[1];
    translation->write_mask = 0;
    if (instruction->operand_count < 2 || mask->encoding != ZYDIS_OPERAND_ENCODING_MASK ||
        mask->actions != ZYDIS_OPERAND_ACTION_READ)
        return;
    if (mask->reg.value != ZYDIS_REGISTER_K0)
        translation->write_mask = read_integer(translation, 1);
    instruction->operand_count--;
    instruction->operand_count_visible--;
    memmove(mask, mask + 1, (instruction->operand_count - 1) * sizeof *mask);
}

/* Rules need not think of a lane repeated from memory, a rounding mode or a masked scalar. */
static bool has_plain_encoding(const Translation *translation)
{
    const ZydisDecodedInstruction *instruction = &translation->instruction;
    if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
               instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
    bool is_scalar = instruction->meta.isa_set == ZYDIS_ISA_SET_AVX512F_SCALAR;
    return !instruction->raw.evex.b && !(is_scalar && translation->write_mask);
}

/* Nor of MMX or segment registers. */
static bool has_plain_operands(const Translation *translation)
{
    for (unsigned i = 0; i < operand_count(translation); i++)
        if (translation->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            !is_general(translation, i) && !is_vector(translation, i) && !is_mask(translation, i))
            return false;
    return true;
}

static void translate_instruction(const Translator *translator, Translation *translation)
{
    uint8_t op_count = translation->block->op_count;
    translation->rule = translator->rules[translation->instruction.mnemonic];
    translation->next_temporary = FIRST_TEMPORARY;
    set_write_mask_aside(translation);
    if (translation->rule && has_plain_encoding(translation) && has_plain_operands(translation) &&
        translation->rule->translate(translation) && !translation->write_mask)
        return;
    translation->block->op_count = op_count;
    translation->next_temporary = FIRST_TEMPORARY;
    translate_unmodelled(translation);
}

Block *translate_block(Translator *translator, const uint8_t *code, size_t size, uint32_t offset)
{
    Block *block = translator->block;
    *block = (Block){.start = offset, .end = offset};
    Translation translation = {.block = block};
    Exit exit = EXIT_FALL_THROUGH;

    while (!translation.ends_block && block->end < PAGE_BYTES &&
           block->op_count < MAX_BLOCK_OPS - MAX_INSTRUCTION_OPS) {
        size_t done = block->end - offset;
        ZyanStatus status = ZydisDecoderDecodeFull(&translator->decoder, code + done, size - done,
                                                   &translation.instruction, translation.operands);
        if (status == ZYDIS_STATUS_NO_MORE_DATA) {
            exit = done ? EXIT_FALL_THROUGH : EXIT_STRADDLES;
            break;
        }
        if (!ZYAN_SUCCESS(status)) {
            emit_end(&translation, END_FAULT);
            break;
        }
        block->last_length = translation.instruction.length;
        block->end += translation.instruction.length;
        translate_instruction(translator, &translation);
    }
    if (!translation.ends_block)
        emit(&translation, (Op){run_exit, .variant = exit});
    return block;
}
