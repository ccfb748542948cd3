/*
 * Whether a binary's branch profile is rich enough to optimize it. Two things must hold: few of
 * the branches yet to come would be new (by Good and Turing, that share is the share of branches
 * seen just once), and there are enough branches for the size of the code.
 */
#pragma once

#include "profile/profile.h"

typedef struct {
    ModuleId module;
    uint64_t branches; /* taken from within the module */
    uint64_t distinct;
    uint64_t code_bytes; /* from the first branch seen to the last */
    uint64_t branches_needed;
    double unseen_share;
    double progress; /* from 0 to 1 */
    bool is_enough;
} Richness;

Richness branch_richness(const Profile *profile, ModuleId module);

/*
 * Of Richness: the ELF modules with a fifth or more of the profile's branches, and in any case the
 * one with the most; that one first. Empty if there are no branches.
 */
GArray *branch_richness_of_main_binaries(const Profile *profile);

/* The verdict and its grounds, as a phrase such as "rich enough: 2.1M branches (...". */
char *richness_describe(const Richness *richness);
