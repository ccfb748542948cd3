/* Each new instruction does what the old one does that it claims to stand for. */
#pragma once

#include "rewrite/check/checker.h"
#include "rewrite/elf/origin.h"

/* Fills in the pairs, and adds an edge for everything that may follow one. */
void check_copies(Checker *checker, const Origin *origin);
