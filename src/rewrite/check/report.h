/* What the check found. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum {
    CHECK_HEADERS,
    CHECK_UNLISTED_CHANGE,
    CHECK_INSTRUCTION,
    CHECK_BRANCH_TARGET,
    CHECK_CALL_TARGET,
    CHECK_TABLE_SLOT,
    CHECK_ADDRESS,
    CHECK_ENTRY_JUMP,
    CHECK_LANDING_PAD,
    CHECK_ACTIONS,
    CHECK_TERMINATES,
    CHECK_UNWIND_RULES,
    CHECK_PROBE,
    CHECK_ORIGIN,
} CheckRule;

/* "branch-target" */
const char *check_rule_name(CheckRule rule);

typedef struct {
    CheckRule rule;
    const char *detail;
    uint64_t address;  /* in the original; 0 if the fault is of the whole file */
    uint64_t function; /* the start of the function there, or 0 */
    char *name;        /* of that function, or NULL */
} CheckFault;

typedef enum {
    PATCH_ENTRY_JUMP,
    PATCH_BRANCH,
    PATCH_TABLE_SLOT,
    PATCH_ADDRESS,
    PATCH_KIND_COUNT,
} PatchKind;

typedef struct {
    GArray *faults; /* of CheckFault: the first of each function. Empty if the files agree. */
    uint64_t instructions;
    uint64_t functions;
    uint64_t patches[PATCH_KIND_COUNT];
} CheckReport;

CheckReport check_report_new(void);
void check_report_clear(CheckReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CheckReport, check_report_clear)

/* "main+0x2a: branch-target: it leads to other code than in the original" */
char *check_fault_describe(const CheckFault *fault);
