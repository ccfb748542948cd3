/* Finds the functions of one build in another: by name, by code, and by their neighbours. */
#pragma once

#include "rewrite/match/pairing.h"
#include "rewrite/match/shape.h"

/* Only for the old functions that are `wanted` is a changed one without a name looked for. */
Pairing functions_pair(const Program *const programs[SIDES], const bool *wanted);
