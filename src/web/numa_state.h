/* A loaded profile's NUMA figures, indexed once for all routes. */
#pragma once

#include "views/numa/index.h"
#include "views/numa/query.h"
#include "web/route.h"

typedef struct {
    NumaProfile *numa;
    NumaQueries *queries;
    NumaIndex *index; /* made by the first route that needs it */
    char *report;     /* JSON; likewise */
} NumaState;

/* Of the site's file, or of the stored profile "id". ERROR_NOT_FOUND if it is no NUMA profile. */
NumaState *numa_state_of(Request *request, GError **error);

/* Writes the answer of a query, whose arguments may be NULL, as the member `key`. */
bool numa_state_answer(const NumaState *state, Json *json, const char *key, const char *query,
                       const char *first, const char *second, GError **error);

/* The text of a source file that the profile names. */
char *numa_state_source(const NumaState *state, const Request *request, const char *path,
                        GError **error);
