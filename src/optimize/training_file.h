/* The rewriter's input from a profile that was recorded elsewhere, or a moment ago. */
#pragma once

#include "optimize/testbed.h"

typedef struct {
    const char *source;   /* "branches", "instrument" or "samples" */
    CodeProfile *profile; /* NULL if none could be had */
    ElfFile *optimized;   /* the earlier candidate that the profile is of; NULL: the original */
    char *obstacle;       /* why none could be had */
} Training;

void training_clear(Training *training);

bool training_from_profile(const Testbed *testbed, const Member *member, const Profile *profile,
                           Training *training, GError **error);
