#include "optimize/hooks.h"

#include "base/lines.h"

#include <unistd.h>

static void hook_free(Hook *hook)
{
    g_clear_pointer(&hook->pattern, g_regex_unref);
    g_free(hook->script);
    g_free(hook);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hook, hook_free)

static bool is_at_end(const char *rest)
{
    return !*rest || *rest == '#';
}

/* Not a shell's word: backslashes stay, since they belong to the regular expression. */
static char *take_field(const char **rest, GError **error)
{
    const char *start = *rest;
    const char *end = start;
    const char *next;
    if (g_str_has_prefix(start, "“") || g_str_has_prefix(start, "‘")) {
        set_error(error, ERROR_CORRUPT, "it has typographic quotes; use plain ones");
        return NULL;
    }
    if (*start == '"' || *start == '\'') {
        end = strchr(start + 1, *start);
        if (!end || (end[1] && !g_ascii_isspace(end[1]))) {
            set_error(error, ERROR_CORRUPT, "a quote must be closed at the end of its field");
            return NULL;
        }
        start++;
        next = end + 1;
    } else {
        while (*end && !g_ascii_isspace(*end))
            end += end[0] == '\\' && end[1] ? 2 : 1;
        next = end;
    }
    *rest = next + strspn(next, " \t");
    return g_strndup(start, end - start);
}

static bool set_script(Hook *hook, const char *field, const char *folder, GError **error)
{
    g_autoptr(GString) script = g_string_new(field);
    g_string_replace(script, "\\ ", " ", 0);
    hook->script = g_path_is_absolute(script->str) ? g_strdup(script->str)
                                                   : g_build_filename(folder, script->str, NULL);
    if (access(hook->script, X_OK) < 0)
        return fail_errno(error, "cannot run %s", hook->script);
    return g_file_test(hook->script, G_FILE_TEST_IS_REGULAR) ||
           fail(error, ERROR_CORRUPT, "%s is not a script", hook->script);
}

static bool parse_hook(Hook *hook, const char *rest, const char *folder, GError **error)
{
    g_autofree char *pattern = take_field(&rest, error);
    if (!pattern)
        return false;
    if (is_at_end(rest))
        return fail(error, ERROR_CORRUPT, "expected a regular expression, a space and a script");
    g_autofree char *script = take_field(&rest, error);
    if (!script)
        return false;
    if (!is_at_end(rest))
        return fail(error, ERROR_CORRUPT,
                    "unexpected '%s' after the script, which takes no arguments of its own; "
                    "put quotes around a path with spaces",
                    rest);

    g_autoptr(GError) cause = NULL;
    hook->pattern = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED, 0, &cause);
    if (!hook->pattern)
        return fail(error, ERROR_CORRUPT, "'%s' is not a regular expression (%s)", pattern,
                    cause->message);
    return set_script(hook, script, folder, error);
}

Hooks *hooks_load(const char *path, GError **error)
{
    g_auto(GStrv) lines = lines_read(path, error);
    if (!lines)
        return NULL;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autoptr(Hooks) hooks = g_new(Hooks, 1);
    hooks->path = g_strdup(path);
    hooks->hooks = g_ptr_array_new_with_free_func((GDestroyNotify)hook_free);
    for (unsigned i = 0; lines[i]; i++) {
        if (is_at_end(lines[i]))
            continue;
        g_autoptr(Hook) hook = g_new0(Hook, 1);
        hook->line = i + 1;
        if (!parse_hook(hook, lines[i], folder, error)) {
            g_prefix_error(error, "%s, line %u: ", path, hook->line);
            return NULL;
        }
        g_ptr_array_add(hooks->hooks, g_steal_pointer(&hook));
    }
    return g_steal_pointer(&hooks);
}

void hooks_free(Hooks *hooks)
{
    g_ptr_array_unref(hooks->hooks);
    g_free(hooks->path);
    g_free(hooks);
}

const Hook *hooks_match(const Hooks *hooks, const char *binary)
{
    for (guint i = 0; i < hooks->hooks->len; i++) {
        const Hook *hook = hooks->hooks->pdata[i];
        if (g_regex_match(hook->pattern, binary, 0, NULL))
            return hook;
    }
    return NULL;
}
