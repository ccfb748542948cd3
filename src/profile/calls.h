/*
 * What a function trace knows beyond its samples, kept as the profile's part "calls". A trace's
 * samples count calls and sum self time; extremes do not sum, and a total leaves out recursive
 * calls by the tracer's own rule.
 */
#pragma once

#include "profile/profile.h"

#define CALLS_PART "calls"
#define CALLS_METRIC "traced-time"
/* The module of the pseudo-calls that stand for time off the CPU. */
#define CALLS_SCHEDULER "[scheduler]"

/* Times are in nanoseconds. */
typedef struct {
    const char *binary; /* the module's path */
    const char *name;
    uint64_t calls;
    uint64_t total;
    uint64_t self;
    uint64_t self_min;
    uint64_t self_max;
    uint64_t waiting;     /* asleep or blocked in the function itself, and so not in `self` */
    bool is_library_call; /* seen only as a call through the PLT of `binary` */
} CallFigures;

/* Adds the figures of `from`, and leaves the names alone. */
void call_figures_add(CallFigures *into, const CallFigures *from);

void profile_set_calls(Profile *profile, const CallFigures *functions, size_t count);

/* An array of CallFigures whose strings live as long as the part; NULL without a readable one. */
GArray *profile_calls(const Profile *profile);
