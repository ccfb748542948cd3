/* A program that knows its own addresses in ways that no relocation or instruction shows. */
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define HIDDEN __attribute__((visibility("hidden")))

/* Four entries, 16 bytes apart, in one function. */
extern HIDDEN char stubs[];
__asm__(".text; .p2align 4; stubs: .cfi_startproc\n"
        ".irp number, 10, 20, 30, 40; .p2align 4; mov $\\number, %eax; ret; .endr\n"
        ".cfi_endproc");

/* Each entry is an instruction that may fault, and where to go on, by their distances. */
extern const int __start_fixups[];

KEEP static int peek(const int *address)
{
    int value = -1;
    __asm__ volatile("1: movl (%1), %0; 2:\n"
                     ".pushsection fixups, \"a\"; .balign 4; .long 1b - ., 2b - .; .popsection"
                     : "+r"(value)
                     : "r"(address));
    return value;
}

static void go_on(int signal_number, siginfo_t *info, void *context)
{
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const int *fixup = __start_fixups;
    if (signal_number == SIGILL)
        *next += 2;
    else if (*next == (greg_t)&fixup[0] + fixup[0])
        *next = (greg_t)&fixup[1] + fixup[1];
    else
        _exit(info->si_signo);
}

KEEP static void warns(int times)
{
    for (int i = 0; i < times; i++) {
        if (i % 2 == 0)
            continue;
        puts("warning");
        __asm__ volatile("ud2");
        puts("after it");
    }
}

/* Its labels stand in two tables, and are compared. */
KEEP static long interprets(int opcode)
{
    static void *labels[] = {&&add, &&multiply, &&end};
    static struct {
        void *label;
        long operand;
    } program[] = {{&&add, 5}, {&&multiply, 3}, {&&add, 1}, {&&end, 0}};
    long x = 0;
    for (size_t i = 0; i < 4; i++)
        x += program[i].label == labels[opcode];
    if (opcode > 2)
        program[0].label = labels[0] = NULL;
    size_t next = 0;
    goto *program[next].label;
add:
    x += program[next++].operand;
    goto *program[next].label;
multiply:
    x *= program[next++].operand;
    goto *program[next].label;
end:
    return x;
}

/* Some of its labels only jump to others, and still differ from them. */
KEEP static void *const *aliases(void *const *program, long *x)
{
    static void *const labels[] = {&&add, &&checked_add, &&twice, &&also_twice, &&end};
    if (!program)
        return labels;
    goto **program++;
checked_add:
    goto add;
add:
    ++*x;
    goto **program++;
also_twice:
    goto twice;
twice:
    *x *= 2;
    goto **program++;
end:
    return NULL;
}

#ifdef NOTES
HIDDEN long noted = 1234;
__asm__(".pushsection .note.distance, \"a\", @note; .balign 4; .long 8, 8, 1; .asciz \"Distant\"\n"
        "1: .quad noted - 1b; .popsection");

static int read_note(struct dl_phdr_info *file, size_t size, void *unused)
{
    for (const ElfW(Phdr) *next = file->dlpi_phdr; next < file->dlpi_phdr + file->dlpi_phnum;
         next++) {
        char *start = (char *)file->dlpi_addr + next->p_vaddr;
        char *owner = next->p_type == PT_NOTE ? memmem(start, next->p_memsz, "Distant", 8) : NULL;
        long distance;
        if (!owner)
            continue;
        memcpy(&distance, owner + 8, sizeof distance);
        printf("noted: %d\n", owner + 8 + distance == (char *)&noted);
    }
    return 1;
}
#endif

int main(int argc, char **argv)
{
    struct sigaction action = {.sa_sigaction = go_on, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGILL, &action, NULL);
    alarm(20);
    printf("%d\n", peek((const int *)(long)argc));
    warns(argc + 3);
    for (int i = argc - 1; i < 3; i++)
        printf("%d %ld\n", ((int (*)(void))(stubs + 16 * i))(), interprets(i));
    void *const *labels = aliases(NULL, NULL);
    printf("%d %d\n", labels[0] == labels[1], labels[2] == labels[3]);
#ifdef NOTES
    dl_iterate_phdr(read_note, NULL);
#endif
    return puts("done") < 0;
}
