/* Takes the candidates of a set through the gates of speed. They are timed, and pass, together. */
#pragma once

#include "optimize/findings.h"

bool judge_speed(const Testbed *testbed, const Baseline *benchmark, OutputComparison output,
                 const Variant *candidates, Members checked, Findings *findings, GError **error);
