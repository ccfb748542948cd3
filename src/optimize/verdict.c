#include "optimize/verdict.h"

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_ACCEPTED] = "accepted",     [VERDICT_REJECTED] = "rejected",
        [VERDICT_UNDECIDED] = "undecided",   [VERDICT_UNVERIFIED] = "unverified",
        [VERDICT_INELIGIBLE] = "ineligible",
    };
    return names[verdict];
}

GateResult gate_result(GateStatus status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GateResult result = {status, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    return result;
}

void gate_result_clear(GateResult *result)
{
    g_clear_pointer(&result->evidence, g_free);
    result->status = GATE_NOT_RUN;
}

static bool has_status(const GateResult gates[GATE_COUNT], GateStatus status)
{
    for (Gate gate = 0; gate < GATE_COUNT; gate++) {
        if (gates[gate].status == status)
            return true;
    }
    return false;
}

static void append_evidence(GString *reason, const GateResult gates[GATE_COUNT], bool of_stoppers)
{
    for (Gate gate = 0; gate < GATE_COUNT; gate++) {
        if (gates[gate].evidence && gate_stops(&gates[gate]) == of_stoppers)
            g_string_append_printf(reason, "%s%s", reason->len ? "; " : "", gates[gate].evidence);
    }
}

Verdict verdict_of(const GateResult gates[GATE_COUNT], char **reason)
{
    Verdict verdict = VERDICT_UNVERIFIED;
    if (has_status(gates, GATE_FAILED))
        verdict = VERDICT_REJECTED;
    else if (has_status(gates, GATE_UNDECIDED))
        verdict = VERDICT_UNDECIDED;
    else if (gates[GATE_SPEED].status == GATE_PASSED)
        verdict = VERDICT_ACCEPTED;

    GString *text = g_string_new(verdict == VERDICT_UNVERIFIED ? "there was nothing to time" : "");
    append_evidence(text, gates, true);
    /* What else was right about a wrong candidate is beside the point. */
    if (gates[GATE_TEST].status != GATE_FAILED && gates[GATE_COMPARISON].status != GATE_FAILED)
        append_evidence(text, gates, false);
    if (verdict == VERDICT_UNVERIFIED && gates[GATE_TEST].status == GATE_NOT_RUN &&
        gates[GATE_COMPARISON].status == GATE_NOT_RUN)
        g_string_append(text, "; not tested either");
    *reason = g_string_free(text, FALSE);
    return verdict;
}
