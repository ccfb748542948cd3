/* The user's own test of a candidate. It counts only if it runs the candidate's code. */
#pragma once

#include "optimize/testbed.h"
#include "optimize/verdict.h"

typedef struct {
    GateResult result; /* not run, with the reason, if the test never ran the candidate */
    char *output;
} TestResult;

/* The member's test or hook, without its arguments; or NULL. */
GStrv member_test(const Testbed *testbed, size_t place);

bool gate_test(const Testbed *testbed, size_t place, char *const *words, const char *candidate,
               TestResult *outcome, GError **error);
