#include "optimize/findings.h"

static void measured_clear(Measured *measured)
{
    g_clear_pointer(&measured->pairs, g_array_unref);
    g_clear_pointer(&measured->figures, g_free);
}

void findings_clear(Findings *findings)
{
    for (size_t place = 0; place < MOST_MEMBERS; place++) {
        Finding *finding = &findings->of[place];
        for (Gate gate = 0; gate < GATE_COUNT; gate++)
            gate_result_clear(&finding->gates[gate]);
        g_clear_pointer(&finding->test_output, g_free);
        measured_clear(&finding->measured);
    }
}

void findings_note(Findings *findings, Members members, Gate gate, const GateResult *result)
{
    FOR_EACH_MEMBER (place, members) {
        GateResult *own = &findings->of[place].gates[gate];
        gate_result_clear(own);
        *own = (GateResult){result->status, g_strdup(result->evidence)};
    }
}

void findings_apply(Findings *findings, Members members, Gate gate, const GateResult *result)
{
    findings_note(findings, members, gate, result);
    if (gate_stops(result))
        findings->open &= ~members;
}

void findings_note_timing(Findings *findings, Members members, const Timing *timing,
                          const Contest *contest)
{
    FOR_EACH_MEMBER (place, members) {
        Measured *measured = &findings->of[place].measured;
        measured_clear(measured);
        *measured = (Measured){paired_speedup(&timing->gain), g_array_ref(timing->pairs),
                               timing_figures(timing, contest)};
    }
}
