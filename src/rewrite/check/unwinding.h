/*
 * An unwinder that stops at a new instruction does what it would at the old one: it finds the same
 * frame, runs the same handlers for the same types, and ends the program in the same cases.
 */
#pragma once

#include "rewrite/check/checker.h"
#include "rewrite/check/decode.h"

void check_unwinding(Checker *checker, const Decoded *old, const Decoded *new);

/* The rules at the address; NULL if there are none that hold elsewhere too. */
const UnwindRow *unwinding_row(Checker *checker, CheckedFile *file, uint64_t address);

bool unwinding_has_same_handler(const Cie *old, const Cie *new);
