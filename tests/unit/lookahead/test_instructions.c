/* Every instruction, on random operands of which some are unknown, against the processor. */
#include "lookahead/encodings.h"
#include "lookahead/tracee.h"
#include "support/test.h"

#ifdef __x86_64__

#include <sys/mman.h>

enum {
    CODE_OFFSET = 100,
    DATA_PAGES = 2,
    ARENA_BYTES = (1 + DATA_PAGES) * PAGE_BYTES,
    OPERAND_BYTES = 64,
    FS_BASE = 64,
    MASKED_EXCEPTIONS = 0x1f80,
    ROUNDING_AND_FLUSHING = 0xe040,
};

typedef struct {
    pid_t pid;
    GRand *random;
    uint8_t *arena; /* shared with the tracee: a page of code, then the data */
    MemorySource source;
    Interpreter *interpreter;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    CpuState state;
    uint64_t data_address;
    unsigned checked[ZYDIS_MNEMONIC_MAX_VALUE + 1];
    unsigned refused[ZYDIS_MNEMONIC_MAX_VALUE + 1];
} Bench;

static uint64_t random_word(GRand *random)
{
    return (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
}

static uint64_t interesting_word(GRand *random)
{
    uint64_t bits = random_word(random);
    int small = (int)(bits >> 8 & 15) - 7;
    union {
        uint64_t bits;
        double as_double;
        float as_singles[2];
    } number;
    switch (bits % 8) {
    case 0:
        return small / 3;
    case 1:
        return (UINT64_C(0x80) << 8 * ((1 << (bits >> 16) % 4) - 1)) + small / 4;
    case 2:
        return random_word(random) >> (bits >> 16) % 64;
    case 3:
        number.as_double = small / (bits & 16 ? 4.0 : 3.0);
        return number.bits;
    case 4:
        number.as_singles[0] = number.as_singles[1] = (float)small / (bits & 16 ? 4.0F : 3.0F);
        return number.bits;
    case 5:
        return random_word(random) & UINT64_C(0x8101810181018101);
    default:
        return random_word(random);
    }
}

/* From a small pool, so that operands are often equal. */
static void fill(Bench *bench, void *bytes, size_t size, const uint64_t *pool)
{
    for (size_t at = 0; at < size; at += sizeof *pool)
        memcpy((uint8_t *)bytes + at, &pool[g_rand_int(bench->random) % 8], sizeof *pool);
}

/* Its number, or -1. */
static int general_register(ZydisRegister name)
{
    name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool is_general = ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_GPR64;
    return is_general ? ZydisRegisterGetId(name) : -1;
}

/* Sets the operand's registers, or else its displacement, so that it lies at `address`. */
static void aim(Bench *bench, const ZydisDecodedOperandMem *memory, uint64_t address)
{
    uint64_t *general = bench->state.integer.general;
    int base = general_register(memory->base);
    int index = general_register(memory->index);
    address -= memory->segment == ZYDIS_REGISTER_FS ? FS_BASE : 0;
    if (index >= 0)
        general[index] = general[index] % 16 - 8;
    if (index >= 0 && index != base)
        address -= general[index] * memory->scale;
    if (base >= 0) {
        int times = index == base ? 1 + memory->scale : 1;
        general[base] = (int64_t)(address - memory->disp.value) / times;
        return;
    }
    if (memory->base != ZYDIS_REGISTER_NONE)
        address -= bench->state.integer.rip + bench->instruction.length;
    memcpy(bench->arena + CODE_OFFSET + bench->instruction.raw.disp.offset, &address,
           bench->instruction.raw.disp.size / 8);
}

static void choose_inputs(Bench *bench)
{
    uint64_t pool[8];
    for (size_t i = 0; i < G_N_ELEMENTS(pool); i++)
        pool[i] = interesting_word(bench->random);
    CpuState *state = &bench->state;
    fill(bench, state->integer.general, sizeof state->integer.general, pool);
    fill(bench, state->vectors, sizeof state->vectors, pool);
    fill(bench, state->masks, sizeof state->masks, pool);
    state->integer.rip = (uint64_t)bench->arena + CODE_OFFSET;
    state->integer.fs_base = FS_BASE;
    state->integer.rflags = g_rand_int(bench->random) & (FLAGS_ALL | FLAG_DIRECTION);
    state->float_mode = MASKED_EXCEPTIONS | (g_rand_int(bench->random) & ROUNDING_AND_FLUSHING);
    if (g_rand_boolean(bench->random))
        state->float_mode &= ~MXCSR_ROUNDING;
    state->integer.rounds_to_nearest = !(state->float_mode & MXCSR_ROUNDING);
    state->integer.x87_control = DEFAULT_X87_CONTROL;

    /* Around the border of the two pages, and mostly aligned. */
    uint32_t bits = g_rand_int(bench->random);
    uint64_t border = (uint64_t)bench->arena + 2 * PAGE_BYTES;
    bench->data_address = border - (bits & 3 ? bits / 4 % 3 * YMM_BYTES : bits / 4 % ZMM_BYTES);
    fill(bench, (void *)(bench->data_address - OPERAND_BYTES), 2 * OPERAND_BYTES, pool);
    bool is_string = bench->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
    if (is_string)
        state->integer.general[RCX] %= 20;
    for (size_t i = 0; i < bench->instruction.operand_count; i++) {
        if (bench->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            aim(bench, &bench->operands[i].mem,
                bench->data_address - (is_string ? g_rand_int(bench->random) % 40 : 0));
    }
}

/* Makes some bytes unknown, and wrong, so that any use of them shows. */
static uint64_t obscure(Bench *bench, void *bytes, size_t size, bool may_be_unknown)
{
    uint32_t choice = g_rand_int(bench->random);
    if (!may_be_unknown || choice % 3)
        return UINT64_MAX;
    uint64_t known = choice & 8 ? random_word(bench->random) : ~(UINT64_C(1) << choice / 16 % size);
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] ^= known >> i & 1 ? 0 : g_rand_int_range(bench->random, 1, 256);
    return known;
}

static void load_flags(Bench *bench, Flags *flags, bool may_be_unknown)
{
    BurstStart *start = &bench->state.integer;
    uint32_t choice = g_rand_int(bench->random);
    if (choice % 2) {
        unsigned unknown = may_be_unknown ? g_rand_int(bench->random) : 0;
        flags_set(flags, start->rflags, FLAGS_ALL & ~unknown);
        return;
    }
    flags_defer(flags, choice & 2 ? FLAGS_ADDITION : FLAGS_SUBTRACTION, start->general[R8],
                start->general[R8 + 1], 1 << choice / 4 % 4, true);
    start->rflags = (start->rflags & ~FLAGS_ALL) | flags_get(flags).set;
}

static void load_machine(Bench *bench, Machine *machine, bool may_be_unknown)
{
    interpreter_forget(bench->interpreter);
    interpreter_run(bench->interpreter, &bench->state.integer, &bench->source, NULL, 0);
    Registers *registers = &machine->registers;
    registers->general[REGISTER_PAGE] = (uint64_t)bench->arena;
    memcpy(&registers->general[FIRST_MASK], bench->state.masks, sizeof bench->state.masks);
    for (size_t i = 0; i < FIRST_MASK + MASK_REGISTERS; i++)
        registers->known[i] = obscure(bench, &registers->general[i], 8, may_be_unknown);
    for (size_t i = 0; i < VECTOR_REGISTERS; i++) {
        Vector *vector = &registers->vectors[i];
        memcpy(vector->bytes, bench->state.vectors[i], ZMM_BYTES);
        vector->known = obscure(bench, vector->bytes, ZMM_BYTES, may_be_unknown);
    }
    load_flags(bench, &registers->flags, may_be_unknown);

    /* This also copies both pages, so that a store which the interpreter misses shows. */
    uint8_t bytes[ZMM_BYTES];
    uint64_t known;
    uint64_t border = (uint64_t)bench->arena + 2 * PAGE_BYTES;
    g_assert_true(memory_read(&machine->memory, border - 1, 2, bytes, &known));
    memcpy(bytes, (void *)bench->data_address, sizeof bytes);
    known = obscure(bench, bytes, sizeof bytes, may_be_unknown);
    g_assert_true(memory_write(&machine->memory, bench->data_address, sizeof bytes, bytes, known));
}

static bool run_on_processor(Bench *bench, bool repeats)
{
    tracee_set_state(bench->pid, &bench->state);
    bool ran = tracee_step(bench->pid);
    while (ran && repeats && tracee_rip(bench->pid) == bench->state.integer.rip)
        ran = tracee_step(bench->pid);
    return ran;
}

static void report(Bench *bench, const char *mistake)
{
    ZydisDisassembledInstruction text;
    ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, 0, bench->arena + CODE_OFFSET,
                          bench->instruction.length, &text);
    g_test_message("%s: %s", text.text, mistake);
    g_test_fail();
}

static void check_once(Bench *bench, const InstructionBytes *code, bool may_be_unknown)
{
    Machine *machine = &bench->interpreter->machine;
    ZydisMnemonic mnemonic = bench->instruction.mnemonic;
    memcpy(bench->arena + CODE_OFFSET, code->bytes, sizeof code->bytes);
    choose_inputs(bench);
    load_machine(bench, machine, may_be_unknown);
    const Block *block =
        translate_block(&bench->interpreter->translator, bench->arena + CODE_OFFSET,
                        bench->instruction.length, CODE_OFFSET);
    machine->unmodelled[mnemonic] = 0;
    Exit exit = block->ops[0].run(machine, block->ops);
    /* Only an instruction whose effects the interpreter claims to know is ever run. */
    if (exit == EXIT_END) {
        bool divides = mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV;
        if (divides && machine->end == END_FAULT && run_on_processor(bench, false))
            report(bench, "it does not fault");
        bench->checked[mnemonic] += block->op_count == 1;
        return;
    }
    if (!run_on_processor(bench, bench->instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE)) {
        bench->refused[mnemonic]++;
        return;
    }
    CpuState real = tracee_state(bench->pid);
    g_autofree char *mistake = machine_mistake(machine, &real);
    uint64_t rip =
        exit == EXIT_TAKEN ? machine->branch_target : (uint64_t)bench->arena + block->end;
    if (mistake || rip != real.integer.rip)
        report(bench, mistake ? mistake : "the next instruction");
    bench->checked[mnemonic] += !machine->unmodelled[mnemonic];
}

static void check_all(Bench *bench)
{
    const Translator *translator = &bench->interpreter->translator;
    unsigned each = g_test_thorough() ? 100 : 6;
    g_autoptr(GArray) codes = random_instructions(&translator->decoder, bench->random, each);
    for (size_t i = 0; i < codes->len; i++) {
        const InstructionBytes *code = &g_array_index(codes, InstructionBytes, i);
        ZydisDecoderDecodeFull(&translator->decoder, code->bytes, sizeof code->bytes,
                               &bench->instruction, bench->operands);
        bool is_modelled = translator->rules[bench->instruction.mnemonic];
        if (is_modelled || i % 6 == 0)
            check_once(bench, code, false);
        if (is_modelled)
            check_once(bench, code, true);
    }
    for (int mnemonic = 0; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++) {
        /* This processor may lack it. */
        if (translator->rules[mnemonic] && !bench->checked[mnemonic] && !bench->refused[mnemonic])
            g_test_fail_printf("%s was never checked", ZydisMnemonicGetString(mnemonic));
    }
    g_assert_cmpuint(bench->checked[ZYDIS_MNEMONIC_ADD], >, 100);
    g_assert_cmpuint(bench->checked[ZYDIS_MNEMONIC_PCMPEQB], >, 5);
}

TEST(what_an_instruction_leaves_known_is_what_the_processor_computes)
{
    g_autofree Bench *bench = g_new0(Bench, 1);
    bench->arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    g_assert_true(bench->arena != MAP_FAILED);
    bench->pid = tracee_start(NULL, NULL);
    if (bench->pid) {
        bench->random = g_rand_new_with_seed(g_test_rand_int());
        bench->interpreter = interpreter_new(NULL);
        bench->source = tracee_memory(&bench->pid, 1);
        check_all(bench);
        interpreter_free(bench->interpreter);
        g_rand_free(bench->random);
        tracee_end(bench->pid);
    }
    munmap(bench->arena, ARENA_BYTES);
}

#else

TEST(needs_an_x86_64_processor)
{
    g_test_skip("this is not x86-64");
}

#endif
