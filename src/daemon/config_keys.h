/* The keys of the configuration file, their types and their defaults. */
#pragma once

#include "daemon/config.h"

void config_set_defaults(Config *config);
void rule_set_defaults(BinaryRule *rule);

/*
 * Sets a key of `rule`, or of `config` when that is NULL. `seen` holds the keys that the section
 * has set so far.
 */
bool config_set_key(Config *config, BinaryRule *rule, const char *name, const char *value,
                    GHashTable *seen, GError **error);

/* `text` without a comment at its end, and without the quotes around it. */
char *config_plain_value(const char *text, GError **error);
