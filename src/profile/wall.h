/*
 * The event "wall", which is all of each thread's life. The state of a thread that is off the CPU
 * is the innermost frame of its stack, so every view and format carries it.
 */
#pragma once

#include "profile/profile.h"

#define WALL_METRIC "wall"
#define WALL_MODULE "[thread state]"

typedef enum {
    WALL_RUNNING,
    WALL_READY,
    WALL_LOCK,
    WALL_SLEEP,
    WALL_DISK,
    WALL_NETWORK,
    WALL_PAGE_FAULT,
    WALL_OTHER, /* blocked for another cause, or for one that is not known */
    WALL_STATE_COUNT,
} WallState;

typedef struct {
    const char *key; /* in CSV and JSON */
    const char *heading;
    const char *frame;
} WallStateNames;

const WallStateNames *wall_state_names(WallState state);

/* A trace's pauses count too. The samples of other events are all WALL_RUNNING. */
WallState wall_state_of(const Profile *profile, const Sample *sample);

/* `stack` beneath the frame of a state. That of WALL_OTHER stays unnamed until the next call. */
StackId wall_add_state(Profile *profile, StackId stack, WallState state);

/* Tells from the names in each blocked stack what it waited for. The profile must be named. */
void wall_name_causes(Profile *profile);

/* By labels: whether the thread has wall time, and ran for under a thousandth of it. g_free(). */
bool *wall_find_idle(const Profile *profile);
