/* What the two halves of the queries share. */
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
} Answer;

/* Opens the object `key`, and writes its "access" and "alloc". */
void begin_pair(Json *json, const char *key, const NumaSum *sum);

void answer_relative_address(Answer *answer);
void answer_address_of_symbol(Answer *answer);
void answer_disassembly(Answer *answer);
void answer_disassembly_map(Answer *answer);
void answer_instruction_stats(Answer *answer);
