/* The real processor as the interpreter's oracle: a child that is single-stepped with ptrace. */
#pragma once

#ifdef __x86_64__

#include "lookahead/interpreter_state.h"

#include <sys/types.h>
#include <sys/user.h>

enum { MXCSR_ROUNDING = 0x6000 };

typedef struct {
    BurstStart integer;
    uint8_t vectors[VECTOR_REGISTERS][ZMM_BYTES];
    uint64_t masks[MASK_REGISTERS];
    uint32_t float_mode; /* MXCSR */
    bool is_in_system_call;
} CpuState;

/* A stopped child that calls `body` once it goes on. Skips the test and gives 0 without ptrace. */
pid_t tracee_start(void (*body)(const void *data), const void *data);
void tracee_end(pid_t pid);

/* Runs one instruction; false if it faulted. */
bool tracee_step(pid_t pid);
/* Lets it run for about this long. */
void tracee_run(pid_t pid, unsigned microseconds);

uint64_t tracee_rip(pid_t pid);
CpuState tracee_state(pid_t pid);
void tracee_set_state(pid_t pid, const CpuState *state);

/* Reads the tracee, whose pid `data` points at. All of its code counts as stable. */
MemorySource tracee_memory(pid_t *data, uint64_t code_version);

/* What the machine claims to know but has wrong, or NULL. */
char *machine_mistake(Machine *machine, const CpuState *real);

#endif
