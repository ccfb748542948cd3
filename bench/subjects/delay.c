/*
 * Room for a delay that bench/delays.py patches into a copy of the program. Unpatched, none of this
 * runs, so the builds with and without a delay have the same layout.
 */
#include <stdint.h>

uint32_t delay_countdown = 1;
uint32_t delay_period = 1; /* calls between two delays */
uint64_t delay_steps = 1;

/* Called from the middle of other code, so it may change no register. */
__attribute__((no_caller_saved_registers, target("general-regs-only"))) void delay_spin(void);

/* Work, not a wait on the clock: it keeps its share of the run when the machine slows down. */
void delay_spin(void)
{
    delay_countdown = delay_period;
    uint64_t first = 0;
    uint64_t second = 0;
    uint64_t third = 0;
    for (uint64_t left = delay_steps; left > 0; left--)
        __asm__ volatile(".rept 4; inc %0; inc %1; inc %2; .endr"
                         : "+r"(first), "+r"(second), "+r"(third));
}

/* `loop` and `lea` leave the flags alone; the first `lea` steps over the red zone. */
__asm__(".text\n"
        "delay_entry:\n"
        "    lea -128(%rsp), %rsp\n"
        "    push %rcx\n"
        "    mov delay_countdown(%rip), %ecx\n"
        "    loop 1f\n"
        "    pushf\n"
        "    call delay_spin\n"
        "    popf\n"
        "    mov delay_countdown(%rip), %ecx\n"
        "1:  mov %ecx, delay_countdown(%rip)\n"
        "    pop %rcx\n"
        "    lea 128(%rsp), %rsp\n"
        "delay_displaced:\n"
        "    .fill 64, 1, 0xcc\n");
