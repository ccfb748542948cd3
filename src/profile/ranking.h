#pragma once

#include "profile/profile.h"

typedef struct {
    ModuleId module;
    uint64_t samples; /* of the profile's first metric that has any */
    uint64_t branches;
} ModuleRank;

/* Of ModuleRank: the modules with samples or branches of their own, the most samples first. */
GArray *rank_modules(const Profile *profile);
