/* What grew and shrank between two profiles, told from sampling noise. */
#pragma once

#include "profile/joint.h"
#include "profile/totals.h"

/* The chance that a diff of two like profiles reports any change at all. */
#define DIFF_FALSE_ALARM_RATE 0.05

typedef enum {
    COMPARE_AUTO, /* rates if either profile is timed and both say for how long; else amounts */
    COMPARE_AMOUNTS,
    COMPARE_SHARES,
    COMPARE_RATES, /* amounts for each recorded second */
    COMPARE_COUNT,
} Compare;

typedef enum { CHANGE_NOISE, CHANGE_GREW, CHANGE_SHRANK, CHANGE_UNTESTED } ChangeVerdict;

typedef struct {
    GroupId group;
    Amount before;
    Amount after;
    double excess;  /* after, less what it would be had nothing changed */
    double p_value; /* adjusted for the number of rows; NaN if it has no samples */
    ChangeVerdict verdict;
} Change;

/* Zero is the default of every field. */
typedef struct {
    GroupBy by; /* function, binary or thread */
    bool inlined;
    bool of_totals; /* instead of self */
    Compare compare;
} DiffOptions;

typedef struct {
    Profile *joint;
    Grouping *grouping; /* of `joint` */
    Metric metric;      /* under its own name */
    Amount before;
    Amount after;
    double before_seconds; /* recorded; 0 if not known */
    double after_seconds;
    Compare compared; /* never COMPARE_AUTO */
    GArray *changes;  /* of Change: real ones first, each kind largest first */
    size_t real_changes;
} Diff;

/*
 * `metric` is one of `after`. Fails if `before` has nothing like it, or for rates of a profile
 * whose length is not known. Borrows neither profile.
 */
Diff *diff_new(const Profile *before, const Profile *after, MetricId metric,
               const DiffOptions *options, GError **error);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* How much a row changed, in percent of what was expected of it; NaN if it is new or gone. */
double diff_change_percent(const Change *change);

/*
 * How much a flame graph's frame changed, from -1 (all gone) to 1 (all new); 0 if that is within
 * noise, given how many frames are looked at.
 */
double diff_frame_change(const Diff *diff, uint64_t before, uint64_t after, size_t frames);

/* "auto", "amounts", "shares" or "rates"; NULL is "auto". */
bool diff_parse_compare(const char *name, Compare *compare, GError **error);
const char *diff_compare_name(Compare compare);
