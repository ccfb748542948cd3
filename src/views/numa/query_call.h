/* What a function that answers a query is given. */
#pragma once

#include "base/json.h"
#include "symbols/symbolizer.h"
#include "views/numa/index.h"
#include "views/numa/query.h"

struct NumaQueries {
    const NumaProfile *numa;
    NumaQueryOptions options;
    NumaIndex *index;
    Symbolizer *symbolizer;
};

/* One query being answered. Only those that read other files can set `error`. */
typedef struct {
    NumaQueries *queries;
    const NumaProfile *numa;
    const char *const *arguments;
    Json *json;
    GError *error;
} QueryCall;
