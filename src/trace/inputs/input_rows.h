/* The two syntaxes of a file of inputs. Each gives the rows as they are written. */
#pragma once

#include "trace/inputs/parameters.h"

enum { MAX_INPUT_COLUMNS = 256, MAX_INPUT_ROWS = 100000 };

typedef struct {
    size_t line;
    GArray *parameters;
} InputRow;

/* An array of InputRow that owns their parameters. */
GArray *input_rows_new(void);
bool input_rows_add(GArray *rows, size_t line, GArray *parameters, GError **error);

/*
 * `wanted` has the names that the header must have, which tells it from a title above it. Names
 * are given in lower case.
 */
GArray *input_rows_from_csv(const char *text, const GArray *wanted, char *separator,
                            GError **error);

/* One object a line. Members that are null, arrays or objects are left out. */
GArray *input_rows_from_json_lines(const char *text, bool is_literal, GError **error);
