/*
 * Each edge, followed in both files past nops and direct jumps, ends at a pair of checked
 * instructions or at the same instruction of the old code.
 */
#pragma once

#include "rewrite/check/checker.h"

void check_edges(Checker *checker);
