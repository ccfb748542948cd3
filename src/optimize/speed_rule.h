/* When a timing has seen enough, and what it then says. */
#pragma once

#include "optimize/verdict.h"
#include "stats/paired.h"

enum { FEWEST_PAIRS = 8 };

typedef struct {
    double min_gain;
    double budget; /* seconds */
} SpeedRule;

/* Whether no more pairs may be taken after `seconds`. */
bool speed_rule_is_spent(const SpeedRule *rule, const Paired *paired, double seconds);

/* Whether to stop after `seconds`. */
bool speed_rule_stops(const SpeedRule *rule, const Paired *paired, double seconds);

/* Passed, failed or undecided. */
GateStatus speed_rule_status(const SpeedRule *rule, const Paired *paired);

/* The evidence; for an undecided timing, with what would decide it. */
char *speed_rule_explain(const SpeedRule *rule, const Paired *paired, double seconds, bool duet);

/* For a figure that must not get worse. `paired` has its gains. Undecided while more pairs help. */
GateStatus guard_rule_status(const Paired *paired, bool is_last_look);
