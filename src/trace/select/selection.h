/* The functions of an experiment that are worth tracing, and the model of its run time. */
#pragma once

#include "base/json.h"
#include "store/store.h"

typedef struct {
    char *name;
    char *library;           /* or NULL */
    double calls;            /* in a run, on average */
    double spread_seconds;   /* the standard deviation of its total time across inputs */
    double overhead_percent; /* expected of tracing it */
    double seconds_per_call; /* in the model; 0 if it is not a term */
} SelectedFunction;

typedef struct {
    char *input;
    double measured_seconds;
    double predicted_seconds; /* by a selection and a model that never saw this input */
} ModelPoint;

typedef struct {
    GArray *functions; /* of SelectedFunction */
    double budget_percent;
    double overhead_percent;      /* expected of all their calls */
    double call_seconds;          /* what tracing one call costs */
    double startup_seconds;       /* what uftrace adds to a run of any length */
    double full_overhead_percent; /* measured, of the trace that was chosen from */
    double size_ratio;            /* that trace's calls over the selection's */

    double intercept_seconds;
    GArray *points; /* of ModelPoint */
    double r_squared;
    double error_percent; /* the mean absolute error */
    char *size_parameter; /* the numeric parameter that predicts best alone, or NULL */
    double size_r_squared;
} Selection;

Selection *selection_new(void);
void selection_free(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)

/* The flags of `uftrace record` that trace just these functions. */
GStrv selection_flags(const Selection *selection);

/* The plain run time that the model gives for the call counts of these runs of one input. */
double selection_predict(const Selection *selection, const GPtrArray *runs);

void selection_write_json(const Selection *selection, Json *json, const char *key);

bool selection_save(const Selection *selection, Store *store, const char *experiment,
                    GError **error);

/* ERROR_NOT_FOUND, with the remedy, if the experiment has none. */
Selection *selection_load(Store *store, const char *experiment, GError **error);
