/* A campaign's inputs: a CSV or JSON Lines file, told by its content. */
#pragma once

#include "base/monitor.h"
#include "trace/inputs/rows.h"

typedef struct {
    const char *name;     /* for messages */
    const GArray *wanted; /* from placeholders_find(): every input must have these */
    bool is_literal;      /* leave numbers as they are spelled */
    const Monitor *monitor;
} InputsOptions;

/*
 * An array of InputRow, not empty, from the text of lines_plain_text(). A wanted parameter is
 * spelled as its placeholder is.
 */
GArray *inputs_parse(const char *text, const InputsOptions *options, GError **error);

/* The same for the file `options->name`. */
GArray *inputs_read(const InputsOptions *options, GError **error);

/* For a campaign without a file: one input that has no parameters. */
GArray *inputs_one_empty(void);
