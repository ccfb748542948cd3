/* What the gates find, and the one rule that turns their results into a verdict. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    VERDICT_ACCEPTED,
    VERDICT_REJECTED,
    VERDICT_UNDECIDED,
    VERDICT_UNVERIFIED, /* there was nothing to time */
    VERDICT_INELIGIBLE,
} Verdict;

const char *verdict_name(Verdict verdict);

typedef enum { GATE_NOT_RUN, GATE_PASSED, GATE_FAILED, GATE_UNDECIDED } GateStatus;

typedef struct {
    GateStatus status;
    char *evidence; /* a phrase; a gate that was not run may have one too */
} GateResult;

GateResult gate_result(GateStatus status, const char *format, ...) G_GNUC_PRINTF(2, 3);
void gate_result_clear(GateResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GateResult, gate_result_clear)

static inline bool gate_stops(const GateResult *result)
{
    return result->status == GATE_FAILED || result->status == GATE_UNDECIDED;
}

/* In the order in which a reason names them. */
typedef enum {
    GATE_SPEED,      /* faster than the original */
    GATE_DEPLOYED,   /* and than the deployed file */
    GATE_GUARDS,     /* no guarded figure is worse */
    GATE_TEST,       /* the user's test */
    GATE_COMPARISON, /* the workload behaves as with the original */
    GATE_REWRITE,    /* there is a candidate, and what the check says of it */
    GATE_COUNT,
} Gate;

/*
 * Rejected if any gate failed, else undecided if any was, else accepted if the speed was measured.
 * `reason` gets the evidence that the verdict rests on.
 */
Verdict verdict_of(const GateResult gates[GATE_COUNT], char **reason);
