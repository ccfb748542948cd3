/* What spreadsheets do to numbers, undone where that is safe. */
#pragma once

#include "base/error.h"

/*
 * The cell as a program expects it: "1.2E+03" and "1200.0" are "1200", and in a file that is not
 * separated by commas "0,5" is "0.5". Other text stays as it is. A number whose separators can be
 * read in two ways is an error.
 */
char *number_from_cell(const char *cell, char separator, GError **error);

/* The same for a number in JSON. */
char *number_from_json(const char *number);
