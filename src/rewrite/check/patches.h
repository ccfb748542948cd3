/* Every byte of the original that has changed is part of a patch of a listed kind. */
#pragma once

#include "rewrite/check/checker.h"

/* Explains entry jumps, branches and addresses, and adds an edge for each. */
void check_patches(Checker *checker);

/* After all rules that explain bytes: there is no other change. */
void check_other_bytes(Checker *checker);
