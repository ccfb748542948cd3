/* How bursts end, and what the cache does with code that moves, changes or does not fit. */
#include "lookahead/interpreter.h"
#include "support/test.h"

#include <string.h>

enum { PAGES = 4, BASE = 0x400000, STACK = 3 * PAGE_BYTES + 2048, LIMIT = 10, CACHE_BYTES = 4096 };

/* Two pages of code and two of data. */
typedef struct {
    uint8_t bytes[PAGES * PAGE_BYTES];
    uint64_t base, version;
    CodeKind kind;
    unsigned reads;
    CodeCache *cache;
    Interpreter *interpreter;
    TakenBranch branches[LIMIT];
} Program;

static Program *program_new(void)
{
    Program *program = g_new0(Program, 1);
    program->base = BASE;
    program->kind = CODE_STABLE;
    program->cache = code_cache_new(CACHE_BYTES);
    program->interpreter = interpreter_new(program->cache);
    return program;
}

static void program_free(Program *program)
{
    interpreter_free(program->interpreter);
    code_cache_free(program->cache);
    g_free(program);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

static bool read_page(void *data, uint64_t address, uint8_t *bytes)
{
    Program *program = data;
    if (address - program->base >= sizeof program->bytes)
        return false;
    memcpy(bytes, program->bytes + (address - program->base), PAGE_BYTES);
    program->reads++;
    return true;
}

static CodeKind code_kind(void *data, uint64_t address)
{
    const Program *program = data;
    return address - program->base < 2 * PAGE_BYTES ? program->kind : CODE_NONE;
}

static void put_code(Program *program, size_t offset, const char *hex)
{
    for (char *rest; *hex; hex = rest)
        program->bytes[offset++] = g_ascii_strtoull(hex, &rest, 16);
}

static Burst run_from(Program *program, size_t offset)
{
    BurstStart start = {.general[RSP] = program->base + STACK,
                        .rip = program->base + offset,
                        .rounds_to_nearest = true,
                        .x87_control = DEFAULT_X87_CONTROL};
    MemorySource source = {read_page, code_kind, program, program->version};
    Burst burst = interpreter_run(program->interpreter, &start, &source, program->branches, LIMIT);
    interpreter_forget(program->interpreter);
    return burst;
}

TEST(each_reason_ends_a_burst)
{
    static const struct {
        const char *code;
        BurstEnd end;
    } CASES[] = {
        {"eb fe", END_LIMIT},
        {"0f 31 85 c0 74 00", END_UNKNOWN_CONDITION}, /* rdtsc; test eax, eax; je */
        /* kxnorw k1, k1, k1; vpgatherdd, which clears k1; kortestw k1, k1; je */
        {"c5 f4 46 c9  62 f2 7d 49 90 04 8c  c5 f8 98 c9  74 00", END_UNKNOWN_CONDITION},
        {"0f 31 ff e0", END_UNKNOWN_TARGET},
        {"0f 31 89 00", END_UNKNOWN_STORE},
        {"64 89 00", END_UNKNOWN_STORE}, /* without the FS base */
        {"0f 05", END_SYSTEM_CALL},
        {"8b 00", END_UNREADABLE},
        {"ff e4", END_UNREADABLE}, /* to the stack, which is no code */
        {"f7 f1", END_FAULT},      /* divides by zero */
        {"06", END_FAULT},
        {"9c", END_INSTRUCTION},                /* pushf */
        {"62 f2 7f 48 68 d1", END_INSTRUCTION}, /* vp2intersectd */
        {"f3 90", END_SPIN},
        {"89 05 00 00 00 00", END_CODE_WRITTEN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Program) program = program_new();
        put_code(program, 0, CASES[i].code);
        g_assert_cmpstr(burst_end_name(run_from(program, 0).end), ==, burst_end_name(CASES[i].end));
    }
}

/* The comparison with the processor finds wrong values, but not those given up too soon. */
TEST(what_can_be_known_decides_a_branch)
{
    static const char *const SETTING_ZERO_FLAG[] = {
        "66 0f bd c1 85 c0", /* bsr ax, cx; test eax, eax */
        "0f bd c1 48 85 c0", /* bsr eax, ecx; test rax, rax */
        /* vpxorq xmm16, xmm16, xmm16; vptestmb k0, zmm16, zmm16; kortestq k0, k0 */
        "62 a1 fd 00 ef c0  62 b2 7d 40 26 c0  c4 e1 f8 98 c0",
        /* kmovd k2, eax; vpcmpeqb k1{k2}, ymm17, ymm18; kortestd k1, k1 */
        "c5 fb 92 d0  62 b1 75 22 74 ca  c4 e1 f9 98 c9",
        /* kmovd k1, eax; vmovdqu8 [rsp]{k1}, ymm20; cmp [rsp], eax */
        "c5 fb 92 c8  62 e1 7f 29 7f 24 24  39 04 24",
        /* vpternlogd zmm1, zmm1, zmm1, 255; vmovd eax, xmm1; inc eax */
        "62 f3 75 48 25 c9 ff  c5 f9 7e c8  ff c0",
        "f2 0f 38 f1 c1  85 c0",       /* crc32 eax, ecx; test eax, eax */
        "d9 3c 24  66 81 3c 24 7f 03", /* fnstcw [rsp]; cmp word [rsp], 0x37f */
        /* xorps xmm0, xmm0; addpd; subpd; vfmadd231sd; cmpneqsd; movd eax, xmm0; test eax, eax */
        "0f 57 c0  66 0f 58 c0  66 0f 5c c0  c4 e2 f9 b9 c0  f2 0f c2 c0 04  66 0f 7e c0  85 c0",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(SETTING_ZERO_FLAG); i++) {
        g_autoptr(Program) program = program_new();
        g_autofree char *code = g_strconcat(SETTING_ZERO_FLAG[i], " 74 fe 0f 05", NULL);
        put_code(program, 0, code);
        g_assert_cmpstr(burst_end_name(run_from(program, 0).end), ==, "full length");
    }
}

static void count_mnemonic(void *data, const char *mnemonic, uint64_t count)
{
    g_string_append_printf(data, "%s %u;", mnemonic, (unsigned)count);
}

TEST(an_unknown_value_that_decides_nothing_is_only_counted)
{
    g_autoptr(Program) program = program_new();
    put_code(program, 0, "0f c7 f0 50 58 31 c0 74 f7"); /* rdrand; push; pop; xor eax, eax; je */
    g_assert_cmpuint(run_from(program, 0).branch_count, ==, LIMIT);
    g_autoptr(GString) counts = g_string_new(NULL);
    interpreter_take_unmodelled(program->interpreter, count_mnemonic, counts);
    interpreter_take_unmodelled(program->interpreter, count_mnemonic, counts);
    g_assert_cmpstr(counts->str, ==, "rdrand 10;");
}

TEST(stores_are_private_to_their_burst)
{
    g_autoptr(Program) program = program_new();
    put_code(program, 0, "ff 04 24 83 3c 24 04 75 f7 0f 05"); /* counts on the stack to 4 */
    for (int burst = 0; burst < 2; burst++)
        g_assert_cmpuint(run_from(program, 0).branch_count, ==, 3);
}

TEST(stable_code_is_read_once_for_each_version_and_moves_with_its_page)
{
    g_autoptr(Program) program = program_new();
    put_code(program, 16, "eb fe");
    run_from(program, 16);
    run_from(program, 16);
    g_assert_cmpuint(program->reads, ==, 1);

    program->base *= 2;
    run_from(program, 16);
    g_assert_cmphex(program->branches[0].to, ==, 2 * BASE + 16);

    put_code(program, 16, "0f 05");
    program->version++;
    g_assert_cmpint(run_from(program, 16).end, ==, END_SYSTEM_CALL);
}

TEST(an_instruction_in_two_pages_follows_a_change_of_the_second)
{
    g_autoptr(Program) program = program_new();
    program->kind = CODE_CHANGING;
    for (unsigned distance = 1; distance < 3; distance++) {
        put_code(program, PAGE_BYTES - 2, "90 eb 00 90 90 0f 05");
        program->bytes[PAGE_BYTES] = distance;
        Burst burst = run_from(program, PAGE_BYTES - 2);
        g_assert_cmpint(burst.end, ==, END_SYSTEM_CALL);
        g_assert_cmpuint(burst.branch_count, ==, 1);
        g_assert_cmphex(program->branches[0].from, ==, BASE + PAGE_BYTES - 1);
        g_assert_cmphex(program->branches[0].to, ==, BASE + PAGE_BYTES + 1 + distance);
    }
}

TEST(a_full_cache_ends_the_burst_until_it_is_emptied)
{
    g_autoptr(Program) program = program_new();
    memset(program->bytes, 0x50, 200); /* pushes */
    put_code(program, 200, "0f 05");
    g_assert_cmpint(run_from(program, 0).end, ==, END_CACHE_FULL);
    code_cache_empty(program->cache);
    g_assert_cmpint(run_from(program, 190).end, ==, END_SYSTEM_CALL);
}
