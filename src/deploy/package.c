#include "deploy/package.h"

#include "base/child.h"

#include <stdlib.h>

enum { QUERY_SECONDS = 60 };

typedef struct {
    char *words[5];
    bool takes_pattern;
    const char *answer; /* its group is the package */
} Query;

static const Query queries[] = {
    {{"dpkg-query", "--search"}, true, "^(?!diversion |local diversion )([^:,\\s]+)"},
    {{"rpm", "--query", "--queryformat", "%{NAME}\\n", "--file"}, false, "^(\\S+)$"},
    {{"pacman", "--query", "--quiet", "--owns"}, false, "^(\\S+)$"},
    {{"apk", "info", "--quiet", "--who-owns"}, false, "^(\\S+)$"},
};

static char *ask(const Query *query, const char *path)
{
    g_autofree char *program = g_find_program_in_path(query->words[0]);
    if (!program)
        return NULL;
    g_autoptr(GRegex) wildcard = g_regex_new("[][*?\\\\]", G_REGEX_RAW, 0, NULL);
    g_autofree char *pattern = g_regex_replace(wildcard, path, -1, 0, "\\\\\\0", 0, NULL);
    char *argv[G_N_ELEMENTS(query->words) + 2] = {0};
    memcpy(argv, query->words, sizeof query->words);
    argv[g_strv_length(argv)] = query->takes_pattern ? pattern : (char *)path;

    g_auto(GStrv) envp = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
    ChildOptions options = {.argv = argv, .envp = envp, .time_limit = QUERY_SECONDS};
    ChildResult result;
    g_autoptr(GBytes) output = child_capture(&options, NULL, &result, NULL);
    if (!output || !child_succeeded(&result) || g_bytes_get_size(output) == 0)
        return NULL;
    g_autofree char *text = g_strndup(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    g_autoptr(GRegex) answer = g_regex_new(query->answer, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(answer, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Where /lib is a link into /usr, a package may still list its files under /lib. */
static const char *name_before_usr_merge(const char *path)
{
    const char *shorter = g_str_has_prefix(path, "/usr/") ? path + strlen("/usr") : NULL;
    g_autofree char *real = shorter ? realpath(shorter, NULL) : NULL;
    return g_strcmp0(real, path) == 0 ? shorter : NULL;
}

char *package_owning(const char *path)
{
    const char *names[] = {path, name_before_usr_merge(path), NULL};
    for (const char **name = names; *name; name++) {
        for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
            char *package = ask(&queries[i], *name);
            if (package)
                return package;
        }
    }
    return NULL;
}

void package_warn_if_owned(const char *path, const Monitor *monitor)
{
    g_autofree char *package = package_owning(path);
    if (package)
        monitor_warn(monitor,
                     "%s belongs to the package %s: other programs use it, and will get the "
                     "optimized file too; the package's next upgrade replaces it as usual",
                     path, package);
}
