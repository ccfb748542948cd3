#include "cli/pid_pattern.h"

#include <glob.h>
#include <unistd.h>

#define PID "%p"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(glob_t, globfree)

char *pid_pattern_fill(const char *pattern)
{
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    GString *path = g_string_new(pattern);
    g_string_replace(path, PID, pid, 0);
    return g_string_free(path, FALSE);
}

static bool add_matches(GStrvBuilder *paths, const char *pattern, GError **error)
{
    g_autoptr(GString) wildcard = g_string_new(NULL);
    for (const char *at = pattern; *at; at++)
        g_string_append_printf(wildcard, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    g_string_replace(wildcard, PID, "[0-9]*", 0);
    /* A wildcard cannot say "digits only", and would take run.12.svg for run.%p. */
    g_autofree char *escaped = g_regex_escape_string(pattern, -1);
    g_autoptr(GString) exact = g_string_new(escaped);
    g_string_replace(exact, PID, "[0-9]+", 0);
    g_string_append_c(exact, '$');

    g_auto(glob_t) found = {0};
    glob(wildcard->str, 0, NULL, &found);
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (g_regex_match_simple(exact->str, found.gl_pathv[i], G_REGEX_RAW | G_REGEX_ANCHORED,
                                 0)) {
            g_strv_builder_add(paths, found.gl_pathv[i]);
            count++;
        }
    }
    return count > 0 || fail(error, ERROR_NOT_FOUND, "no file matches %s", pattern);
}

GStrv pid_pattern_expand(const char *const *operands, GError **error)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (; *operands; operands++) {
        if (!strstr(*operands, PID) || g_file_test(*operands, G_FILE_TEST_EXISTS))
            g_strv_builder_add(paths, *operands);
        else if (!add_matches(paths, *operands, error))
            return NULL;
    }
    return g_strv_builder_end(paths);
}
