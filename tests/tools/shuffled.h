/* Moves every function of a file that can move, in a random layout, which needs no profile. */
#pragma once

#include "rewrite/candidate.h"

/* `shares` gets the lines of shares_describe(), for the file's code. */
GBytes *rewrite_shuffled(const ElfImage *image, GRand *random, CheckReport *report, char **shares,
                         const Monitor *monitor, GError **error);
