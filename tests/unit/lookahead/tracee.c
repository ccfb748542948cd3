#include "lookahead/tracee.h"

#ifdef __x86_64__

#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Places in the area that XSAVE writes. */
enum {
    XSAVE_MXCSR = 24,
    XSAVE_XMM = 160,
    XSAVE_IN_USE = 512,
    XSAVE_YMM_UPPER = 576,
    XSAVE_ROOM = 16384,
    IN_USE_SSE = 2,
    IN_USE_AVX = 4,
};

#define AT(name) offsetof(struct user_regs_struct, name)
static const size_t GENERAL_OFFSETS[GENERAL_REGISTERS] = {
    AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp), AT(rsi), AT(rdi),
    AT(r8),  AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15)};

static int wait_for_stop(pid_t pid)
{
    int status;
    g_assert_cmpint(waitpid(pid, &status, 0), ==, pid);
    return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

pid_t tracee_start(void (*body)(const void *data), const void *data)
{
    if (!__builtin_cpu_supports("avx")) {
        g_test_skip("the processor has no AVX");
        return 0;
    }
    pid_t pid = fork();
    g_assert_cmpint(pid, >=, 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0 && body)
            body(data);
        _exit(1);
    }
    if (wait_for_stop(pid) == SIGSTOP)
        return pid;
    g_test_skip("ptrace is not allowed");
    return 0;
}

void tracee_end(pid_t pid)
{
    kill(pid, SIGKILL);
    wait_for_stop(pid);
}

bool tracee_step(pid_t pid)
{
    g_assert_no_errno(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL));
    return wait_for_stop(pid) == SIGTRAP;
}

void tracee_run(pid_t pid, unsigned microseconds)
{
    g_assert_no_errno(ptrace(PTRACE_CONT, pid, NULL, NULL));
    g_usleep(microseconds);
    kill(pid, SIGSTOP);
    for (int stop; (stop = wait_for_stop(pid)) != SIGSTOP;) {
        g_assert_cmpint(stop, ==, SIGTRAP); /* an exec */
        g_assert_no_errno(ptrace(PTRACE_CONT, pid, NULL, NULL));
    }
}

uint64_t tracee_rip(pid_t pid)
{
    return ptrace(PTRACE_PEEKUSER, pid, AT(rip), NULL);
}

static void get_registers(pid_t pid, struct user_regs_struct *registers, struct iovec *area)
{
    g_assert_no_errno(ptrace(PTRACE_GETREGS, pid, NULL, registers));
    g_assert_no_errno(ptrace(PTRACE_GETREGSET, pid, NT_X86_XSTATE, area));
}

CpuState tracee_state(pid_t pid)
{
    struct user_regs_struct registers;
    uint8_t saved[XSAVE_ROOM];
    get_registers(pid, &registers, &(struct iovec){saved, sizeof saved});
    CpuState state = {
        .integer = {.rip = registers.rip, .rflags = registers.eflags, .fs_base = registers.fs_base},
        .is_in_system_call = registers.orig_rax != UINT64_MAX};
    for (size_t i = 0; i < GENERAL_REGISTERS; i++) {
        memcpy(&state.integer.general[i], (char *)&registers + GENERAL_OFFSETS[i],
               sizeof(uint64_t));
        memcpy(state.vectors[i], saved + XSAVE_XMM + i * XMM_BYTES, XMM_BYTES);
        memcpy(state.vectors[i] + XMM_BYTES, saved + XSAVE_YMM_UPPER + i * XMM_BYTES, XMM_BYTES);
    }
    return state;
}

void tracee_set_state(pid_t pid, const CpuState *state)
{
    struct user_regs_struct registers;
    uint8_t saved[XSAVE_ROOM];
    struct iovec area = {saved, sizeof saved};
    get_registers(pid, &registers, &area);
    registers.rip = state->integer.rip;
    registers.eflags = state->integer.rflags;
    registers.fs_base = state->integer.fs_base;
    registers.orig_rax = UINT64_MAX;
    for (size_t i = 0; i < GENERAL_REGISTERS; i++) {
        memcpy((char *)&registers + GENERAL_OFFSETS[i], &state->integer.general[i],
               sizeof(uint64_t));
        memcpy(saved + XSAVE_XMM + i * XMM_BYTES, state->vectors[i], XMM_BYTES);
        memcpy(saved + XSAVE_YMM_UPPER + i * XMM_BYTES, state->vectors[i] + XMM_BYTES, XMM_BYTES);
    }
    memcpy(saved + XSAVE_MXCSR, &state->float_mode, sizeof state->float_mode);
    saved[XSAVE_IN_USE] |= IN_USE_SSE | IN_USE_AVX;
    g_assert_no_errno(ptrace(PTRACE_SETREGS, pid, NULL, &registers));
    g_assert_no_errno(ptrace(PTRACE_SETREGSET, pid, NT_X86_XSTATE, &area));
}

static bool read_page(void *data, uint64_t address, uint8_t *bytes)
{
    struct iovec local = {bytes, PAGE_BYTES};
    struct iovec remote = {(void *)address, PAGE_BYTES};
    return process_vm_readv(*(pid_t *)data, &local, 1, &remote, 1, 0) == PAGE_BYTES;
}

static CodeKind always_stable(G_GNUC_UNUSED void *data, G_GNUC_UNUSED uint64_t address)
{
    return CODE_STABLE;
}

MemorySource tracee_memory(pid_t *data, uint64_t code_version)
{
    return (MemorySource){.read_page = read_page,
                          .code_kind = always_stable,
                          .data = data,
                          .code_version = code_version};
}

static bool agree(const void *claimed, uint32_t known, const void *real, size_t size)
{
    if (memcmp(claimed, real, size) == 0)
        return true;
    for (size_t i = 0; i < size; i++) {
        if ((known >> i & 1) && ((const uint8_t *)claimed)[i] != ((const uint8_t *)real)[i])
            return false;
    }
    return true;
}

static char *memory_mistake(Memory *memory, uint64_t thread_block)
{
    for (size_t i = 0; i < memory->page_count; i++) {
        const PageSlot *slot = &memory->slots[memory->used_slots[i]];
        const Page *page = &memory->pages[slot->page];
        uint64_t address = slot->last_address + 1 - PAGE_BYTES;
        uint8_t real[PAGE_BYTES];
        g_assert_true(memory->source->read_page(memory->source->data, address, real));
        if (memcmp(page->bytes, real, PAGE_BYTES) == 0)
            continue;
        for (size_t at = 0; at < PAGE_BYTES; at += 8) {
            /* The kernel writes the number of the thread's CPU into its block. */
            if (address + at - thread_block >= PAGE_BYTES &&
                !agree(page->bytes + at, ~page->unknown[at / 8], real + at, 8))
                return g_strdup_printf("memory at %" PRIx64, address + at);
        }
    }
    return NULL;
}

char *machine_mistake(Machine *machine, const CpuState *real)
{
    const Registers *registers = &machine->registers;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++) {
        if (!agree(&registers->general[i], registers->known[i], &real->integer.general[i], 8))
            return g_strdup_printf("register %u is %" PRIx64 ", not %" PRIx64, i,
                                   real->integer.general[i], registers->general[i]);
        const Vector *vector = &registers->vectors[i];
        if (!agree(vector->bytes, vector->known, real->vectors[i], YMM_BYTES))
            return g_strdup_printf("vector register %u", i);
    }
    FlagBits flags = flags_get(&registers->flags);
    if ((flags.set ^ real->integer.rflags) & flags.known)
        return g_strdup_printf("flags are %" PRIx64 ", not %x of %x", real->integer.rflags,
                               flags.set, flags.known);
    if (registers->strings_go_down != !!(real->integer.rflags & FLAG_DIRECTION))
        return g_strdup("the direction flag");
    return memory_mistake(&machine->memory, real->integer.fs_base);
}

#endif
