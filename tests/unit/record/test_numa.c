#include "record/numa/memory.h"
#include "record/numa/operand.h"
#include "record/numa/thread.h"
#include "support/test.h"

/* rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, r8. */
static const uint64_t registers[OPERAND_REGISTERS] = {
    0x1000, 0x2000, 3, 0, 0x5000, 0x6000, 0x7040, 0x7000, 0x400000, 0x8000,
};

/* The sample falls between the two pieces of code. */
#define ASSERT_OPERAND(before, after, kind, address, distance)                                \
    assert_operand(before after, sizeof(before after) - 1, sizeof(before) - 1, kind, address, \
                   distance)

static void assert_operand(const char *code, size_t size, size_t sampled, OperandKind kind,
                           uint64_t address, int distance)
{
    Operand operand = operand_find((const uint8_t *)code, size, sampled);
    uint64_t found = 0;
    g_assert_cmpint(operand_address(&operand, registers, &found), ==, kind);
    g_assert_cmpint(operand.distance, ==, distance);
    if (kind == OPERAND_IN_MEMORY)
        g_assert_cmphex(found, ==, address);
}

#define LOAD_INDEXED "\x48\x8b\x54\xcb\x10" /* mov 0x10(%rbx,%rcx,8),%rdx */
#define LOAD_R8 "\x49\x8b\x10"              /* mov (%r8),%rdx */
#define CHASE "\x48\x8b\x3f"                /* mov (%rdi),%rdi */
#define INC_RAX "\x48\xff\xc0"
#define RET "\xc3"

TEST(the_instruction_before_the_sample_comes_first)
{
    ASSERT_OPERAND(INC_RAX LOAD_INDEXED, LOAD_R8, OPERAND_IN_MEMORY, 0x2028, -5);
    ASSERT_OPERAND("\x8b\x05\x00\x01\x00\x00", RET, OPERAND_IN_MEMORY, 0x400100, -6);
}

TEST(an_overwritten_pointer_is_unknown_not_guessed)
{
    ASSERT_OPERAND(CHASE, LOAD_R8, OPERAND_UNKNOWN, 0, -3);
    ASSERT_OPERAND(RET, INC_RAX "\x48\x8b\x10", OPERAND_UNKNOWN, 0, 0);
    ASSERT_OPERAND("\x64\x48\x8b\x10", RET, OPERAND_UNKNOWN, 0, -4); /* %fs:(%rax) */
}

TEST(a_branch_target_and_a_repeat_start_at_the_sample)
{
    ASSERT_OPERAND(LOAD_INDEXED, CHASE "\x75\xfb", OPERAND_IN_MEMORY, 0x6000, 0);
    ASSERT_OPERAND(LOAD_INDEXED, "\xf3\xaa", OPERAND_IN_MEMORY, 0x6000, 0);
    ASSERT_OPERAND("\x48\x8d\x13", INC_RAX LOAD_R8, OPERAND_IN_MEMORY, 0x8000, 3); /* after lea */
}

TEST(the_stack_is_told_apart)
{
    ASSERT_OPERAND("\x53", LOAD_R8, OPERAND_ON_STACK, 0, -1);
    ASSERT_OPERAND("\x8b\x45\xf8", RET, OPERAND_ON_STACK, 0, -3);
}

TEST(a_page_is_touched_first_once_for_each_mapping)
{
    ProcessMemory *memory = process_memory_new();
    g_assert_true(process_memory_touch(memory, 0x5000, 1, UINT64_MAX));
    g_assert_false(process_memory_touch(memory, 0x5008, 2, UINT64_MAX));
    process_memory_remap(memory, 0x6000, 0x9000, false);
    g_assert_false(process_memory_touch(memory, 0x5000, 3, UINT64_MAX));
    process_memory_remap(memory, 0x4000, 0x6000, false);
    g_assert_false(process_memory_touch(memory, 0x5000, 4, 1));
    g_assert_true(process_memory_touch(memory, 0x5000, 5, UINT64_MAX));
    process_memory_free(memory);
}

TEST(a_new_block_replaces_those_that_it_overlaps)
{
    ProcessMemory *memory = process_memory_new();
    process_memory_allocate(memory, &(Block){100, 200, .site = 1});
    process_memory_allocate(memory, &(Block){200, 300, .site = 2});
    process_memory_allocate(memory, &(Block){250, 400, .site = 3});
    g_assert_cmpuint(process_memory_block_at(memory, 199)->site, ==, 1);
    g_assert_null(process_memory_block_at(memory, 200));
    g_assert_cmpuint(process_memory_block_at(memory, 250)->site, ==, 3);
    process_memory_release(memory, 100, 101);
    g_assert_null(process_memory_block_at(memory, 150));
    process_memory_free(memory);
}

static void assert_policy(const char *text, const char *mode, const char *type, unsigned nodes)
{
    PolicyChange policy = policy_parse(text);
    g_assert_cmpstr(policy.mode, ==, mode);
    g_assert_cmpstr(policy.type, ==, type);
    g_assert_cmpuint(policy.nodes->len, ==, nodes);
    g_array_unref(policy.nodes);
}

TEST(policies_are_read_as_the_kernel_spells_them)
{
    assert_policy("default file=/a:1 mapped=1", "MPOL_DEFAULT", "NO_BIND", 0);
    assert_policy("bind=static:0-1,3 file=/a", "MPOL_BIND", "BIND_MULTIPLE", 3);
    assert_policy("prefer:1 anon=2", "MPOL_PREFERRED", "BIND_ONE", 1);
    assert_policy("prefer (many):0-1 anon=2", "MPOL_PREFERRED_MANY", "BIND_MULTIPLE", 2);
    assert_policy("interleave:0-1\n", "MPOL_INTERLEAVE", "INTERLEAVE", 2);
}
