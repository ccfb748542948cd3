/* An input's named values, and the placeholders such as {size} that put them into a command. */
#pragma once

#include "base/error.h"

typedef struct {
    char *name;
    char *value;
} Parameter;

/* An array of Parameter, kept in the order of their names, whose letter case does not count. */
GArray *parameters_new(void);
void parameters_set(GArray *parameters, const char *name, const char *value);
void parameters_set_all(GArray *parameters, const GArray *from);
const char *parameters_get(const GArray *parameters, const char *name);

/* Whether the text is a number as JSON spells one, without an exponent. */
bool parameter_is_number(const char *value);

/* Adds each placeholder in the words to `names`, with its spelling ("{a}", "{a...}") as value. */
void placeholders_find(char *const *words, GArray *names);

/*
 * The words with {NAME} replaced by its value, and a word {NAME...} by the words of its value.
 * {{NAME}} gives {NAME}; ${NAME} and a name without a value stay as they are.
 */
GStrv placeholders_fill(char *const *words, const GArray *parameters, GError **error);
