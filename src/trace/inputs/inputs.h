/* A campaign's inputs: a CSV or JSON Lines file, told by its content. */
#pragma once

#include "base/monitor.h"
#include "trace/inputs/input_rows.h"

typedef struct {
    const char *name;     /* for messages */
    const GArray *wanted; /* from placeholders_find(): every input must have these */
    bool is_literal;      /* leave numbers as they are spelled */
    const Monitor *monitor;
} InputsOptions;

/* An array of InputRow, not empty. A wanted parameter is spelled as its placeholder is. */
GArray *inputs_parse(GBytes *content, const InputsOptions *options, GError **error);

/* The same for the file `options->name`. */
GArray *inputs_read(const InputsOptions *options, GError **error);
