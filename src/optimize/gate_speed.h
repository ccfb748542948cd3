#pragma once

#include "optimize/gate_correct.h"

/* The second gate: times the baseline's command with both files, and decides the outcome. */
bool gate_speed(Job *job, const Baseline *baseline, GError **error);
