/* What the rules of the check share. */
#pragma once

#include "base/id_table.h"
#include "rewrite/check/report.h"
#include "rewrite/elf/exception_table.h"
#include "rewrite/elf/unwind_rules.h"

/* How to unwind out of one function, or one part of a copy. */
typedef struct {
    Fde fde;
    UnwindRules rules;
    ExceptionTable exceptions;
    bool has_rules;
    bool has_exceptions; /* whether the table, if there is one, could be read */
} Unwinding;

/* One of the two files. */
typedef struct {
    const ElfImage *image;
    Frames frames;
    GPtrArray *unwindings; /* for each frame, once it has been needed */
    const Unwinding *recent;
    GArray *probes;
} CheckedFile;

/* An obligation: where the original goes on at `old`, the rewritten file does the same at `new`. */
typedef struct {
    uint32_t old;
    uint32_t new;
    uint32_t source; /* the address of the original at which a fault is reported */
    uint8_t rule;
    bool is_after_source; /* the stack is still as it was at the instruction `source` */
} CheckEdge;

typedef struct {
    CheckedFile old;
    CheckedFile new;
    CheckReport *report;
    Rulebook *book;
    GArray *relocations;        /* the original's */
    AddressSet absolute_fields; /* that are known to hold an address */
    AddressSet lea_targets;     /* of anything in the original that may be a lea */
    Span new_code;

    uint32_t *pairs; /* for each byte of new code that starts a checked instruction: its old */
    GArray *edges;   /* of CheckEdge */
    IdTable
        addresses; /* an address that the program can hold, to its new value; with subkey 1, back */
    AddressSet moved;       /* those that have another value */
    AddressSet explained;   /* bytes of the original that may have changed */
    AddressSet entry_jumps; /* the first byte of each */
    AddressSet lost;        /* bytes that no longer are what a reference to them would expect */
    AddressSet dispatchers; /* the starts of the moved functions that have an indirect jump */
    IdTable table_owners;   /* the address of a slot divided by 4, to its function */
    IdTable faulty;         /* functions that have a fault */
    const CallSite *compared_sites[2]; /* the last, which the next instruction often shares */
} Checker;

Checker *checker_new(const ElfImage *original, const ElfImage *rewritten, CheckReport *report,
                     GError **error);
void checker_free(Checker *checker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checker, checker_free)

/* Reports a broken rule at an address of the original, or 0. Returns false. */
bool checker_fault(Checker *checker, uint64_t address, CheckRule rule, const char *detail);

void checker_add_edge(Checker *checker, uint64_t old, uint64_t new, uint64_t source,
                      CheckRule rule);

/* Where the original has the address `old`, the rewritten file has `new`. All places must agree. */
void checker_note_address(Checker *checker, uint64_t old, uint64_t new);

/* Accepts the bytes as a patch of this kind. */
void checker_explain(Checker *checker, Span bytes, PatchKind kind);

bool checker_bytes_differ(const Checker *checker, Span bytes);

/* NULL if no frame holds the address. */
const Unwinding *checker_unwinding(Checker *checker, CheckedFile *file, uint64_t address);
