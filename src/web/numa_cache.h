/* A cached profile's NUMA figures, indexed once for all routes. */
#pragma once

#include "views/numa/query.h"
#include "views/numa/report.h"
#include "web/route.h"

typedef struct {
    NumaProfile *numa;
    NumaQueries *queries;
    NumaReport *report; /* made by the first route that needs it */
} CachedNuma;

/* Of the site's file, or of the stored profile "id". ERROR_NOT_FOUND if it is no NUMA profile. */
CachedNuma *request_numa(Request *request, GError **error);

/* Writes the answer of a query, whose arguments may be NULL, as the member `key`. */
bool cached_numa_answer(const CachedNuma *cached, Json *json, const char *key, const char *query,
                        const char *first, const char *second, GError **error);

/* The text of a source file that the profile names. */
char *cached_numa_source(const CachedNuma *cached, const char *path, GError **error);
