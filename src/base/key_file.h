/* Any bytes, such as a path, in a GKeyFile, which itself takes only UTF-8. */
#pragma once

#include <glib.h>

/* NULL sets nothing. */
static inline void key_file_set_text(GKeyFile *keys, const char *group, const char *key,
                                     const char *text)
{
    g_autofree char *escaped = text ? g_uri_escape_string(text, "/ ", FALSE) : NULL;
    if (escaped)
        g_key_file_set_string(keys, group, key, escaped);
}

/* NULL if the key is not there. */
static inline char *key_file_get_text(GKeyFile *keys, const char *group, const char *key)
{
    g_autofree char *escaped = g_key_file_get_string(keys, group, key, NULL);
    return g_uri_unescape_string(escaped, NULL);
}
