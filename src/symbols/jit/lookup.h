/* Looks many addresses up in one process's JIT files, in one step that can run in a sandbox. */
#pragma once

#include "profile/profile.h"
#include "symbols/jit/code.h"

typedef struct {
    uint64_t address;
    uint64_t time;
} JitQuestion;

typedef struct {
    const JitFile *files;
    size_t file_count;
    ClockPair earlier, later;
    const JitQuestion *questions;
    size_t question_count;
    bool is_sandboxed; /* a new sandbox parses the files, and not this process */
} JitLookup;

/*
 * Sets one location for each question: a named one that is added to the profile, or ID_NONE. These
 * are good even when it fails, which it does if a file could not be read to its end.
 */
bool jit_look_up(const JitLookup *lookup, Profile *profile, LocationId *locations, GError **error);
