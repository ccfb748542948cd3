/* Turns a run into figures: its times, and the numbers in its output. */
#pragma once

#include "trial/load_tools.h"
#include "trial/run.h"

enum { MOST_GUARDS = 16 };

/* Regular expressions; see figure.h. Any may be NULL. */
typedef struct {
    const char *maximize;
    const char *minimize;
    char *const *guards;
} MeterOptions;

typedef struct Meter Meter;

/* A usage error for a bad expression. `options` must outlive the meter. */
Meter *meter_new(const MeterOptions *options, GError **error);
void meter_free(Meter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Meter, meter_free)

typedef struct {
    double value; /* NaN if there is none */
    bool more_is_better;
} Figure;

typedef struct {
    Figure decisive; /* by the user's expression, or else a known tool's throughput */
    Figure guards[MOST_GUARDS];
    size_t guard_count;
    const char *missing; /* an expression that found no number; or NULL */
    bool has_report;
    LoadReport report;
} Reading;

Reading meter_read(const Meter *meter, const Run *run);

/* Whether an expression takes a figure from this line, which may then differ between runs. */
bool meter_reads_line(const Meter *meter, const char *line);

/* How many times better `challenger` is than `base`. A zero counts as very little. */
double figure_ratio(Figure base, Figure challenger);
