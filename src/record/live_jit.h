/*
 * Names JIT code in a live recording. Runtimes write their files late, some only at exit, so an
 * address first gets a placeholder that remembers its process and time. When a profile is taken,
 * the files are read and the placeholders are replaced.
 */
#pragma once

#include "base/child.h"
#include "events/records.h"
#include "profile/profile.h"
#include "symbols/jit/runtime.h"

typedef struct {
    bool is_sandboxed;     /* as in a JitLookup */
    JitSwitches *switches; /* those that the command was started with, or NULL */
    const Monitor *monitor;
} LiveJitOptions;

typedef struct LiveJit LiveJit;

/* What the options point to must outlive it. */
LiveJit *live_jit_new(const LiveJitOptions *options);
void live_jit_free(LiveJit *jit);

void live_jit_observe(LiveJit *jit, const Change *change);

/* LocatorHooks.locate_anonymous, with the LiveJit as its data. */
LocationId live_jit_locate(void *data, Profile *profile, uint32_t pid, uint64_t time,
                           uint64_t address);

/* Call it after each drain. */
void live_jit_tidy(LiveJit *jit);

/* Takes the profile that has the placeholders, and returns one that has none. */
Profile *live_jit_name(LiveJit *jit, Profile *profile);

/* Tells how to get Python's functions into the stacks of a running process that has no map. */
void live_jit_advise_on_stacks(LiveJit *jit, pid_t pid);
