/* Instructions without a rule: their outputs become unknown, where the decoder lists them all. */
#include "lookahead/translation.h"

static Exit run_count(Machine *machine, const Op *op)
{
    machine->unmodelled[op->immediate]++;
    machine->met_unmodelled = true;
    return next(machine, op);
}

static Exit run_forget_flags(Machine *machine, const Op *op)
{
    flags_update(flags_of(machine), op->immediate, 0, 0);
    return next(machine, op);
}

static Exit run_forget_vector(Machine *machine, const Op *op)
{
    machine->registers.vectors[op->target].known = 0;
    return next(machine, op);
}

static Exit run_forget_general(Machine *machine, const Op *op)
{
    machine->registers.known[op->target] = 0;
    return next(machine, op);
}

static Exit run_forget_rounding(Machine *machine, const Op *op)
{
    machine->registers.rounds_to_nearest = false;
    machine->registers.x87_control = 0;
    return next(machine, op);
}

static bool may_change_rounding(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR:
    case ZYDIS_MNEMONIC_FLDCW:
    case ZYDIS_MNEMONIC_FLDENV:
    case ZYDIS_MNEMONIC_FRSTOR:
    case ZYDIS_MNEMONIC_FNINIT:
    case ZYDIS_MNEMONIC_FNSAVE:
    case ZYDIS_MNEMONIC_FNSTENV:
        return true;
    default:
        return false;
    }
}

static Exit run_forget_memory(Machine *machine, const Op *op)
{
    Value address = address_of(machine, op);
    for (unsigned done = 0; done < op->size; done += sizeof(uint64_t)) {
        Value at = {address.bits + done, address.known};
        if (!store_value(machine, at, MIN(op->size - done, sizeof(uint64_t)), (Value){0}))
            return EXIT_END;
    }
    return next(machine, op);
}

static bool extension_only_computes(ZydisISAExt extension)
{
    static const ZydisISAExt COMPUTING[] = {
        ZYDIS_ISA_EXT_BASE,       ZYDIS_ISA_EXT_LONGMODE,  ZYDIS_ISA_EXT_X87,
        ZYDIS_ISA_EXT_MMX,        ZYDIS_ISA_EXT_SSE,       ZYDIS_ISA_EXT_SSE2,
        ZYDIS_ISA_EXT_SSE3,       ZYDIS_ISA_EXT_SSSE3,     ZYDIS_ISA_EXT_SSE4,
        ZYDIS_ISA_EXT_AVX,        ZYDIS_ISA_EXT_AVX2,      ZYDIS_ISA_EXT_AVX2GATHER,
        ZYDIS_ISA_EXT_AVX512EVEX, ZYDIS_ISA_EXT_AVX512VEX, ZYDIS_ISA_EXT_AVX_VNNI,
        ZYDIS_ISA_EXT_FMA,        ZYDIS_ISA_EXT_F16C,      ZYDIS_ISA_EXT_AES,
        ZYDIS_ISA_EXT_AVXAES,     ZYDIS_ISA_EXT_VAES,      ZYDIS_ISA_EXT_PCLMULQDQ,
        ZYDIS_ISA_EXT_VPCLMULQDQ, ZYDIS_ISA_EXT_SHA,       ZYDIS_ISA_EXT_GFNI,
        ZYDIS_ISA_EXT_BMI1,       ZYDIS_ISA_EXT_BMI2,      ZYDIS_ISA_EXT_ADOX_ADCX,
        ZYDIS_ISA_EXT_RDRAND,     ZYDIS_ISA_EXT_RDSEED,    ZYDIS_ISA_EXT_RDPID,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(COMPUTING); i++)
        if (extension == COMPUTING[i])
            return true;
    return false;
}

static bool has_only_listed_effects(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_BITBYTE:             /* a bit's number may reach past the operand */
    case ZYDIS_CATEGORY_AVX512_VP2INTERSECT: /* it names one mask and writes two */
        return false;
    default:
        break;
    }
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_LEAVE:
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
        return false;
    default:
        return extension_only_computes(instruction->meta.isa_ext) &&
               !(instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED);
    }
}

static bool forget_register(Translation *translation, unsigned operand)
{
    ZydisRegister name = translation->operands[operand].reg.value;
    if (is_general(translation, operand))
        name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    uint8_t index = ZydisRegisterGetId(name);
    if (is_general(translation, operand))
        emit(translation, (Op){run_forget_general, .target = index});
    else if (is_mask(translation, operand))
        emit(translation, (Op){run_forget_general, .target = FIRST_MASK + index});
    else if (is_vector(translation, operand))
        emit(translation, (Op){run_forget_vector, .target = index});
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    return class != ZYDIS_REGCLASS_IP && class != ZYDIS_REGCLASS_SEGMENT;
}

static bool forget_memory(Translation *translation, unsigned operand)
{
    unsigned size = operand_size(translation, operand);
    if (translation->operands[operand].mem.type != ZYDIS_MEMOP_TYPE_MEM || !size ||
        size > UINT8_MAX)
        return false;
    emit(translation, access_op(translation, operand, run_forget_memory, 0));
    return true;
}

static bool forget_operands(Translation *translation, ZydisOperandType type,
                            bool (*forget)(Translation *, unsigned))
{
    for (unsigned i = 0; i < translation->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &translation->operands[i];
        if (operand->type == type && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            !forget(translation, i))
            return false;
    }
    return true;
}

void translate_unmodelled(Translation *translation)
{
    const ZydisDecodedInstruction *instruction = &translation->instruction;
    emit(translation, (Op){run_count, instruction->mnemonic});
    /* Memory comes first, while the registers of its address still hold. */
    if (!has_only_listed_effects(instruction) ||
        !forget_operands(translation, ZYDIS_OPERAND_TYPE_MEMORY, forget_memory) ||
        !forget_operands(translation, ZYDIS_OPERAND_TYPE_REGISTER, forget_register)) {
        emit_end(translation, END_INSTRUCTION);
        return;
    }
    if (may_change_rounding(instruction->mnemonic))
        emit(translation, (Op){run_forget_rounding});
    const ZydisAccessedFlags *flags = instruction->cpu_flags;
    if (flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined))
        emit(translation, (Op){run_forget_flags, FLAGS_ALL});
}
