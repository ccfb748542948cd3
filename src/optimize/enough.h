/* The one rule for "enough profile", which training, given profiles and the daemon all go by. */
#pragma once

#include "profile/profile.h"
#include "symbols/elf_file.h"

typedef enum { BY_BRANCHES, BY_SAMPLES } LayoutBasis;

typedef struct {
    double progress; /* 1 or more once there is enough; 0 while there is nothing */
    char text[256];  /* how that was judged */
} Sufficiency;

/* Whether there is enough of this binary to lay it out. */
Sufficiency profile_sufficiency(const Profile *profile, ElfFile *binary, LayoutBasis basis);

/* Whether a whole recording shows where the time goes. */
bool profile_is_enough_to_rank(const Profile *profile);

/* Whether one binary's part of a recording is more than chance. */
bool binary_is_enough_to_rank(uint64_t samples, uint64_t branches);
