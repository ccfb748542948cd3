/* Pairs of runs of a benchmark with two variants, and what they add up to. */
#pragma once

#include "optimize/baseline.h"
#include "stats/paired.h"
#include "store/attempts.h"

typedef enum { SIDE_BASE, SIDE_CHALLENGER, SIDE_COUNT } Side;

typedef struct {
    const Testbed *testbed;
    const Baseline *baseline;
    OutputComparison output;
    Variant sides[SIDE_COUNT];
} Contest;

/* What is summed for each side. */
typedef enum {
    QUANTITY_DECISIVE, /* the user's figure */
    QUANTITY_THROUGHPUT,
    QUANTITY_LATENCY,
    QUANTITY_P99,
    QUANTITY_WALL,
    QUANTITY_CPU,
    QUANTITY_ASLEEP,
    QUANTITY_SERVER_CPU,
    QUANTITY_SERVER_MEMORY,
    QUANTITY_FIRST_GUARD,
    QUANTITY_COUNT = QUANTITY_FIRST_GUARD + MOST_GUARDS,
} Quantity;

typedef struct {
    Paired gain; /* in what decides */
    Paired wall;
    Paired guards[MOST_GUARDS];
    size_t guard_count;
    GArray *pairs; /* of TimePair */
    double sums[QUANTITY_COUNT][SIDE_COUNT];
    double started;
    Side first;              /* in the last pair */
    GateResult misbehaviour; /* of a run that did not do as the baseline; it ends the timing */
} Timing;

Timing *timing_new(void);
void timing_free(Timing *timing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timing, timing_free)

bool timing_add_pair(Timing *timing, const Contest *contest, GError **error);

double timing_seconds(const Timing *timing);
double timing_mean(const Timing *timing, Quantity quantity, Side side);

/* Whether CPU time decides: so it is for a duet of commands that print no figure. */
bool contest_is_by_cpu_time(const Contest *contest);

/* For Attempt.figures; NULL if only a command's time was taken. */
char *timing_figures(const Timing *timing, const Contest *contest);
