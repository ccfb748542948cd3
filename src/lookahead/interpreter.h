/*
 * Looks ahead of an x86-64 thread: from its registers and memory, works out the branches that it
 * is about to take. One such run is a burst. Nothing here makes a system call, and stores go to
 * private copies of the pages. What cannot be worked out is unknown, never guessed, and a burst
 * ends where the path depends on it.
 */
#pragma once

#include "lookahead/code_cache.h"

enum { PAGE_BYTES = 4096, GENERAL_REGISTERS = 16 };

/* As a process starts. */
enum { DEFAULT_X87_CONTROL = 0x37f };

/* In the order of their encoding. */
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8 };

typedef struct {
    uint64_t general[GENERAL_REGISTERS];
    uint64_t rip;
    uint64_t rflags;
    uint64_t fs_base; /* 0 if not known */
    bool has_shadow_stack;
    bool rounds_to_nearest; /* else only exact results of floating point are known */
    uint16_t x87_control;   /* 0 if not known */
} BurstStart;

typedef enum {
    CODE_NONE,
    CODE_CHANGING, /* read anew in every burst */
    CODE_STABLE,   /* the same for as long as `code_version` is */
} CodeKind;

typedef struct {
    /* Copies the page that starts at `address`; false if it cannot or must not be read. */
    bool (*read_page)(void *data, uint64_t address, uint8_t *bytes);
    CodeKind (*code_kind)(void *data, uint64_t address);
    void *data;
    /* Names one state of one address space's stable code. Never use a number for two. */
    uint64_t code_version;
    uint64_t (*read_time_stamp)(void); /* for rdtsc; NULL or 0 leaves that unknown */
} MemorySource;

typedef struct {
    uint64_t from;
    uint64_t to;
} TakenBranch;

typedef enum {
    END_LIMIT,
    END_UNKNOWN_CONDITION,
    END_UNKNOWN_TARGET,
    END_UNKNOWN_STORE,
    END_SYSTEM_CALL,
    END_UNREADABLE,
    END_FAULT,
    END_INSTRUCTION,
    END_SPIN,
    END_CODE_WRITTEN,
    END_TOO_MUCH_MEMORY,
    END_CACHE_FULL,
    END_THREAD_RAN, /* for the caller, when it keeps only the start of a burst */
    BURST_ENDS,
} BurstEnd;

/* A few words, such as "system call". Recordings store them. */
const char *burst_end_name(BurstEnd end);

typedef struct {
    size_t branch_count;
    BurstEnd end;
} Burst;

/* For one thread at a time. Any number of them may share a cache. */
typedef struct Interpreter Interpreter;

Interpreter *interpreter_new(CodeCache *cache);
void interpreter_free(Interpreter *interpreter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Interpreter, interpreter_free)

/* Runs until `limit` branches are in `branches`, or the path is no longer certain. */
Burst interpreter_run(Interpreter *interpreter, const BurstStart *start, const MemorySource *source,
                      TakenBranch *branches, size_t limit);

/* For the source's functions: how many branches the running burst has found so far. */
size_t interpreter_progress(const Interpreter *interpreter);

/* Wipes the registers and pages that the last burst left behind. Call it after every burst. */
void interpreter_forget(Interpreter *interpreter);

/* Tells how often each instruction that is not modelled was met since the last call. */
void interpreter_take_unmodelled(Interpreter *interpreter,
                                 void (*visit)(void *data, const char *mnemonic, uint64_t count),
                                 void *data);
