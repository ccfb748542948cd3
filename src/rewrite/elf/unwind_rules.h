/*
 * What an FDE's program says at each address: how to find the caller's frame and registers.
 * A Rulebook keeps one of each row, so rows from any files are equal only if their pointers are.
 */
#pragma once

#include "rewrite/elf/frames.h"

/* The general registers, the return address and the vector registers that ms_abi code saves. */
enum { UNWIND_REGISTERS = 33 };

typedef enum {
    RULE_UNSPECIFIED,
    RULE_UNDEFINED,
    RULE_SAME_VALUE,
    RULE_AT_OFFSET, /* from the CFA, in bytes */
    RULE_IS_OFFSET,
    RULE_IN_REGISTER,
    RULE_AT_EXPRESSION, /* the value is an expression's number in the rulebook */
    RULE_IS_EXPRESSION,
} RuleKind;

typedef struct {
    int32_t kind; /* a RuleKind, of a size that leaves no padding to compare */
    int32_t value;
} RegisterRule;

typedef struct {
    int32_t cfa_register;
    int32_t cfa_offset;
    int32_t cfa_expression; /* if not 0, this counts and the other two are 0 */
    int32_t arguments_size; /* pushed for a call, and dropped before its landing pad runs */
    RegisterRule registers[UNWIND_REGISTERS];
} UnwindRow;

typedef struct Rulebook Rulebook;

Rulebook *rulebook_new(void);
void rulebook_free(Rulebook *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rulebook, rulebook_free)

GBytes *rulebook_expression(const Rulebook *book, int32_t number);

typedef struct {
    uint64_t address; /* the row holds from here to the next step */
    const UnwindRow *row;
} UnwindStep;

typedef struct {
    const UnwindRow *initial; /* the CIE's */
    GArray *steps;            /* of UnwindStep; the first is at the function's start */
    bool may_use_address;     /* an expression may read the instruction pointer */
} UnwindRules;

/* False if the program is damaged, or is one that compilers for x86-64 do not write. */
bool unwind_rules_read(Rulebook *book, const Fde *fde, UnwindRules *rules);
void unwind_rules_clear(UnwindRules *rules);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UnwindRules, unwind_rules_clear)

/* `address` is in the function. */
const UnwindRow *unwind_rules_at(const UnwindRules *rules, uint64_t address);
