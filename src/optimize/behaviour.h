/* What a run did that a user would care about, and how much of that repeats from run to run. */
#pragma once

#include "trial/meter.h"

typedef struct {
    int exit_code;
    const char *tool;    /* the load tool whose report the output is; or NULL */
    double failed_share; /* of that tool's requests */

    /* Of standard output, without the lines that hold figures. Each is NULL once runs differ. */
    char *output_hash;
    char *untimed_hash; /* also without the lines that look like timings */
    GHashTable *lines;  /* those untimed lines that every run printed */
    bool has_figure_lines;
    bool prints_nothing;

    GHashTable *files; /* path to hash, for those that repeat; NULL if none could be watched */
    GHashTable *passed_over; /* the paths that do not repeat */
    bool file_names_vary;
} Behaviour;

/* The run must have a trial. */
Behaviour *behaviour_of(const Run *run, const Meter *meter, const Reading *reading, GError **error);
void behaviour_free(Behaviour *behaviour);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Behaviour, behaviour_free)

/* Leaves in `expected` only what `other`, another run of the original, has too. */
void behaviour_narrow(Behaviour *expected, const Behaviour *other);

typedef enum {
    OUTPUT_NOT_COMPARED,
    OUTPUT_WHOLE,
    OUTPUT_BUT_TIMINGS,
    OUTPUT_REPEATED_LINES,
} OutputComparison;

/* The closest comparison that repeats. Only with `spares_timings` may it leave anything out. */
OutputComparison behaviour_choose_comparison(const Behaviour *expected, bool spares_timings);

bool behaviour_output_agrees(const Behaviour *expected, const Behaviour *seen,
                             OutputComparison how);

/* Whether more of a load tool's requests failed than chance explains. */
bool behaviour_fails_more(const Behaviour *expected, const Behaviour *seen);

/* The paths, sorted and borrowed, that `seen` wrote differently, left out or added. */
GPtrArray *behaviour_differing_files(const Behaviour *expected, const Behaviour *seen);

/* "wrote out.bin differently", of one of those. */
char *behaviour_describe_file(const Behaviour *expected, const Behaviour *seen, const char *path);

/* Exactly what a run that agrees has been compared in, and what was passed over. */
char *behaviour_describe_agreement(const Behaviour *expected, OutputComparison how);
