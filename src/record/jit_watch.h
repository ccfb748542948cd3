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
    const ChildUser *reader; /* who parses the files; NULL: this process */
    JitSwitches *switches;   /* those that the command was started with, or NULL */
    const Monitor *monitor;
} JitWatchOptions;

typedef struct JitWatch JitWatch;

/* What the options point to must outlive it. */
JitWatch *jit_watch_new(const JitWatchOptions *options);
void jit_watch_free(JitWatch *watch);

void jit_watch_observe(JitWatch *watch, const Change *change);

/* LocatorHooks.locate_anonymous, with the JitWatch as its data. */
LocationId jit_watch_locate(void *data, Profile *profile, uint32_t pid, uint64_t time,
                            uint64_t address);

/* Call it after each drain. */
void jit_watch_tidy(JitWatch *watch);

/* Takes the profile that has the placeholders, and returns one that has none. */
Profile *jit_watch_name(JitWatch *watch, Profile *profile);

/* Tells how to get Python's functions into the stacks of a running process that has no map. */
void jit_watch_advise_on_stacks(JitWatch *watch, pid_t pid);
