/* Lets an unwinder work without reading binaries itself. */
#pragma once

#include "profile/profile.h"

typedef struct FrameRule FrameRule;

typedef struct {
    /* The rule at an offset of a module, to release with g_free(); NULL if it has none. */
    FrameRule *(*find)(void *data, const Module *module, uint64_t offset);
    void *data;
} RuleSource;
