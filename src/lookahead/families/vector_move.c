/* Moves of whole vectors and of their parts, to and from memory and general registers. */
#include "lookahead/translation.h"

enum { LOW_HALF = 0, HIGH_HALF = 8, HALF = 8 };

/* Stores the bytes from number `variant` on. */
static Exit run_vector_store(Machine *machine, const Op *op)
{
    Value address = address_of(machine, op);
    const Vector *vector = get_vector(machine, op->target);
    if (address.known != ALL_KNOWN)
        return end_burst(machine, END_UNKNOWN_STORE);
    if (!memory_write(&machine->memory, address.bits, op->size, vector->bytes + op->variant,
                      vector->known >> op->variant))
        return memory_failed(machine);
    return next(machine, op);
}

static Exit run_vector_move(Machine *machine, const Op *op)
{
    put_vector(machine, op, get_vector(machine, op->right));
    return next(machine, op);
}

/* `left`, with `lane` bytes at `immediate` replaced by those of `right` at `variant`. */
static Exit run_splice(Machine *machine, const Op *op)
{
    Vector result = *get_vector(machine, op->left);
    const Vector *source = get_vector(machine, op->right);
    uint64_t mask = byte_mask(op->lane);
    memcpy(result.bytes + op->immediate, source->bytes + op->variant, op->lane);
    result.known &= ~(mask << op->immediate);
    result.known |= (source->known >> op->variant & mask) << op->immediate;
    put_vector(machine, op, &result);
    return next(machine, op);
}

static Exit run_from_integer(Machine *machine, const Op *op)
{
    Vector result = *get_vector(machine, op->left);
    put_lane(&result, op->immediate, op->lane, get(machine, op->right));
    put_vector(machine, op, &result);
    return next(machine, op);
}

static Exit run_to_integer(Machine *machine, const Op *op)
{
    return finish(machine, op, get_lane(get_vector(machine, op->right), op->immediate, op->lane));
}

static Exit run_clear_vectors(Machine *machine, const Op *op)
{
    for (unsigned i = 0; i < AVX_REGISTERS; i++) {
        Vector *vector = &machine->registers.vectors[i];
        memset(vector->bytes + XMM_BYTES, 0, ZMM_BYTES - XMM_BYTES);
        if (op->variant == 0)
            memset(vector->bytes, 0, XMM_BYTES);
        vector->known |= ~byte_mask(op->variant);
    }
    return next(machine, op);
}

static void emit_store(Translation *translation, unsigned from_byte)
{
    Op op = access_op(translation, 0, run_vector_store, read_vector(translation, 1));
    op.variant = from_byte;
    emit(translation, op);
}

/* The lanes that are masked off are stored as they were. */
static void emit_masked_store(Translation *translation)
{
    uint8_t before = read_vector(translation, 0);
    emit_masking(translation, (Op){.target = VECTOR_RESULT,
                                   .left = before,
                                   .right = read_vector(translation, 1),
                                   .size = operand_size(translation, 0),
                                   .lane = translation->operands[0].element_size / 8});
    emit(translation, access_op(translation, 0, run_vector_store, VECTOR_RESULT));
}

static bool translate_whole_move(Translation *translation)
{
    if (is_memory(translation, 0) && translation->write_mask) {
        emit_masked_store(translation);
    } else if (is_memory(translation, 0)) {
        emit_store(translation, 0);
    } else if (is_memory(translation, 1) && !translation->write_mask) {
        Op op = access_op(translation, 1, run_vector_load, read_vector(translation, 0));
        op.clears_upper = translation->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
        emit(translation, op);
    } else {
        emit_to_vector(translation, (Op){run_vector_move, .right = read_vector(translation, 1)});
    }
    return true;
}

static void emit_splice(Translation *translation, unsigned to, unsigned from, unsigned bytes)
{
    Op op = vector_binary_op(translation);
    emit_to_vector(translation, (Op){run_splice, to, .left = op.left, .right = op.right,
                                     .lane = bytes, .variant = from});
}

static void emit_extract(Translation *translation, unsigned from, unsigned bytes)
{
    emit_to_vector(translation,
                   (Op){run_splice, .left = VECTOR_ZERO, .right = read_vector(translation, 1),
                        .lane = bytes, .variant = from});
}

bool translate_scalar_move(Translation *translation)
{
    if (is_memory(translation, 0) || is_memory(translation, 1))
        return translate_whole_move(translation);
    ZydisMnemonic mnemonic = translation->instruction.mnemonic;
    bool single = mnemonic == ZYDIS_MNEMONIC_MOVSS || mnemonic == ZYDIS_MNEMONIC_VMOVSS;
    emit_splice(translation, 0, 0, single ? sizeof(float) : sizeof(double));
    return true;
}

/* The rule's `lane` is the half that is written, and its `variant` the half that is read. */
static bool translate_half_move(Translation *translation)
{
    const Rule *rule = translation->rule;
    if (is_memory(translation, 0))
        emit_store(translation, rule->lane);
    else
        emit_splice(translation, rule->lane, rule->variant, HALF);
    return true;
}

static void emit_lane_to_integer(Translation *translation, unsigned at)
{
    emit_to_integer(translation, 0,
                    (Op){run_to_integer, at, .right = read_vector(translation, 1),
                         .size = operand_size(translation, 0), .lane = translation->rule->lane});
}

/* MOVD and MOVQ. */
static bool translate_low_move(Translation *translation)
{
    if (is_general(translation, 0))
        emit_lane_to_integer(translation, 0);
    else if (is_general(translation, 1))
        emit_to_vector(translation, (Op){run_from_integer, .left = VECTOR_ZERO,
                                         .right = read_integer(translation, 1),
                                         .lane = translation->rule->lane});
    else if (is_memory(translation, 0) || is_memory(translation, 1))
        return translate_whole_move(translation);
    else
        emit_extract(translation, 0, translation->rule->lane);
    return true;
}

/* Where the lane starts that the last operand names. */
static unsigned chosen_lane(const Translation *translation, unsigned vector_bytes)
{
    uint8_t number = immediate_of(translation, operand_count(translation) - 1);
    return number * translation->rule->lane % vector_bytes;
}

static bool translate_insert_integer(Translation *translation)
{
    unsigned source = operand_count(translation) - 2;
    emit_to_vector(translation, (Op){run_from_integer, chosen_lane(translation, XMM_BYTES),
                                     .left = read_vector(translation, source - 1),
                                     .right = read_integer(translation, source),
                                     .lane = translation->rule->lane});
    return true;
}

static bool translate_extract_integer(Translation *translation)
{
    emit_lane_to_integer(translation, chosen_lane(translation, XMM_BYTES));
    return true;
}

static bool translate_insert_half(Translation *translation)
{
    emit_splice(translation, chosen_lane(translation, YMM_BYTES), 0, XMM_BYTES);
    return true;
}

static bool translate_extract_half(Translation *translation)
{
    if (is_memory(translation, 0))
        emit_store(translation, chosen_lane(translation, YMM_BYTES));
    else
        emit_extract(translation, chosen_lane(translation, YMM_BYTES), XMM_BYTES);
    return true;
}

const Rule VECTOR_MOVE_RULES[] = {
    SSE_AND_AVX(MOVAPS, translate_whole_move),
    SSE_AND_AVX(MOVAPD, translate_whole_move),
    SSE_AND_AVX(MOVUPS, translate_whole_move),
    SSE_AND_AVX(MOVUPD, translate_whole_move),
    SSE_AND_AVX(MOVDQA, translate_whole_move),
    SSE_AND_AVX(MOVDQU, translate_whole_move),
    RULE(VMOVDQA32, translate_whole_move),
    RULE(VMOVDQA64, translate_whole_move),
    RULE(VMOVDQU8, translate_whole_move),
    RULE(VMOVDQU16, translate_whole_move),
    RULE(VMOVDQU32, translate_whole_move),
    RULE(VMOVDQU64, translate_whole_move),
    SSE_AND_AVX(MOVNTDQ, translate_whole_move),
    SSE_AND_AVX(MOVNTPS, translate_whole_move),
    SSE_AND_AVX(LDDQU, translate_whole_move),
    SSE_AND_AVX(MOVSS, translate_scalar_move),
    {ZYDIS_MNEMONIC_VMOVSD, translate_scalar_move},
    SSE_AND_AVX(MOVLPS, translate_half_move, NULL, LOW_HALF, LOW_HALF),
    SSE_AND_AVX(MOVLPD, translate_half_move, NULL, LOW_HALF, LOW_HALF),
    SSE_AND_AVX(MOVHPS, translate_half_move, NULL, LOW_HALF, HIGH_HALF),
    SSE_AND_AVX(MOVHPD, translate_half_move, NULL, LOW_HALF, HIGH_HALF),
    SSE_AND_AVX(MOVLHPS, translate_half_move, NULL, LOW_HALF, HIGH_HALF),
    SSE_AND_AVX(MOVHLPS, translate_half_move, NULL, HIGH_HALF, LOW_HALF),
    SSE_AND_AVX(MOVD, translate_low_move, .lane = 4),
    SSE_AND_AVX(MOVQ, translate_low_move, .lane = 8),
    SSE_AND_AVX(PINSRB, translate_insert_integer, .lane = 1),
    SSE_AND_AVX(PINSRW, translate_insert_integer, .lane = 2),
    SSE_AND_AVX(PINSRD, translate_insert_integer, .lane = 4),
    SSE_AND_AVX(PINSRQ, translate_insert_integer, .lane = 8),
    SSE_AND_AVX(PEXTRB, translate_extract_integer, .lane = 1),
    SSE_AND_AVX(PEXTRW, translate_extract_integer, .lane = 2),
    SSE_AND_AVX(PEXTRD, translate_extract_integer, .lane = 4),
    SSE_AND_AVX(PEXTRQ, translate_extract_integer, .lane = 8),
    {ZYDIS_MNEMONIC_VINSERTI128, translate_insert_half, .lane = XMM_BYTES},
    {ZYDIS_MNEMONIC_VINSERTF128, translate_insert_half, .lane = XMM_BYTES},
    {ZYDIS_MNEMONIC_VEXTRACTI128, translate_extract_half, .lane = XMM_BYTES},
    {ZYDIS_MNEMONIC_VEXTRACTF128, translate_extract_half, .lane = XMM_BYTES},
    {ZYDIS_MNEMONIC_VZEROUPPER, translate_without_operands, run_clear_vectors, XMM_BYTES},
    {ZYDIS_MNEMONIC_VZEROALL, translate_without_operands, run_clear_vectors, 0},
    {0},
};
