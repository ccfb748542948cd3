/* The gate of speed: the challenger is faster, for the right reason, and no guarded figure is
 * worse. */
#pragma once

#include "optimize/speed_rule.h"
#include "optimize/timing.h"

typedef struct {
    Timing *timing;
    GateResult speed; /* not run if the timing has a misbehaviour */
    GateResult guards;
} SpeedResult;

void speed_result_clear(SpeedResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SpeedResult, speed_result_clear)

bool gate_speed(const Contest *contest, const SpeedRule *rule, SpeedResult *result, GError **error);

typedef enum { ADDS_SOMETHING, ADDS_PERHAPS, ADDS_NOTHING } Contribution;

/*
 * What one member adds to a set: the contest is of the set without it and with it. Less than a
 * third of the least gain counts as nothing.
 */
Timing *time_contribution(const Contest *contest, const SpeedRule *rule, Contribution *contribution,
                          GError **error);
