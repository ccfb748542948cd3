/* When the speed gate has seen enough, and what it then says. */
#pragma once

#include "optimize/pipeline.h"
#include "stats/paired.h"

/* Copies of one file can differ by nearly this much, so a smaller gain proves nothing. */
#define LEAST_GAIN 0.03

enum { FEWEST_PAIRS = 8 };

/* Whether to stop after `seconds` of a `budget`. */
bool speed_rule_stops(const Paired *paired, double seconds, double budget);

/* Accepted, rejected or undecided. */
Verdict speed_rule_verdict(const Paired *paired);

/* The verdict's reason; for an undecided one, with what would decide it. */
char *speed_rule_explain(const Paired *paired, double seconds, bool duet);
