/* The two syntaxes of a file of inputs. Each appends the rows as they are written. */
#pragma once

#include "trace/inputs/parameters.h"

enum { MAX_INPUT_COLUMNS = 256, MAX_INPUT_ROWS = 100000 };

/* Comes with a table that was copied from Markdown. */
#define CODE_FENCE "```"

typedef struct {
    size_t line;
    GArray *parameters;
} InputRow;

static inline bool rows_add(GArray *rows, size_t line, GArray *parameters, GError **error)
{
    if (rows->len == MAX_INPUT_ROWS)
        return fail(error, ERROR_LIMIT, "there are more than %d inputs", MAX_INPUT_ROWS);
    InputRow row = {line, g_array_ref(parameters)};
    g_array_append_val(rows, row);
    return true;
}

/*
 * The header is the first row that has all the `wanted` names, so no title and no separator is
 * guessed. Names are given in lower case.
 */
bool rows_from_csv(GArray *rows, const char *text, const GArray *wanted, char *separator,
                   GError **error);

/* One object a line. Members that are null, arrays or objects are left out. */
bool rows_from_json_lines(GArray *rows, const char *text, bool is_literal, GError **error);
