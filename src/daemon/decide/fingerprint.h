/* A workload in brief, to tell later whether it has changed: its hottest functions' shares. */
#pragma once

#include "profile/profile.h"

typedef struct {
    char *function;
    double share;
} FunctionShare;

/* Of FunctionShare, largest first. The parts that BOLT splits a function into count as one. */
GArray *fingerprint_of(const Profile *profile);

GArray *fingerprint_new(void);

/* The share of the time that has moved to other functions, from 0 to 1. */
double fingerprint_distance(const GArray *before, const GArray *after);
