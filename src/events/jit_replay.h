/*
 * Names the JIT code of a finished recording as its samples are read, from the perf maps and
 * jitdump files that its processes left.
 */
#pragma once

#include "base/monitor.h"
#include "events/records.h"
#include "profile/profile.h"

typedef struct {
    const char *recording;   /* its path, or NULL: the files may have been copied next to it */
    const char *symfs;       /* or NULL */
    bool is_of_another_host; /* so the files here are of other processes with the same ids */
    bool has_monotonic_times;
    const Monitor *monitor;
} JitReplayOptions;

typedef struct JitReplay JitReplay;

/* For one profile. The options' strings must outlive it. */
JitReplay *jit_replay_new(const JitReplayOptions *options);
void jit_replay_free(JitReplay *replay);

/* Takes all changes, in time order, before the first sample. */
void jit_replay_apply(JitReplay *replay, const Change *change);

/* LocatorHooks.locate_anonymous, with the JitReplay as its data. */
LocationId jit_replay_locate(void *data, Profile *profile, uint32_t pid, uint64_t time,
                             uint64_t address);
