/* Comparing an instruction that is not a direct branch with its copy, or with itself patched. */
#pragma once

#include "rewrite/check/checker.h"
#include "rewrite/check/decode.h"

/*
 * Whether the bytes at `address` of the rewritten file are the same instruction, reaching the same
 * memory. It may take another address of code; that is noted, to be checked.
 */
bool operands_match(Checker *checker, const Decoded *old, uint64_t address);
