/* Profiles for tests, written as text. */
#pragma once

#include "profile/profile.h"

/* Adds `count` samples of period `period` to the first metric: "main;parse;lex", root first. */
void add_stack(Profile *profile, const char *binary, const char *stack, uint64_t count,
               uint64_t period);

/* Random stacks of a few functions, with recursion, inlined frames and two metrics. */
Profile *random_stacks(void);
