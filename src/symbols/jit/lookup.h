/*
 * Looks many addresses up in one process's JIT files, in one step that can run without privilege.
 * That step is this program again, as `perfsmith jitmap --answer`: it inherits the open files,
 * reads the questions from standard input and writes the answers, both as GVariants.
 */
#pragma once

#include "base/child.h"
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
    const ChildUser *reader; /* who parses the files; NULL: this process */
} JitLookup;

/*
 * Sets one location for each question: a named one that is added to the profile, or ID_NONE. These
 * are good even when it fails, which it does if a file could not be read to its end.
 */
bool jit_look_up(const JitLookup *lookup, Profile *profile, LocationId *locations, GError **error);

/* The step itself. */
GBytes *jit_answer(GBytes *request);
