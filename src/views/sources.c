#include "views/sources.h"

#include "base/file.h"
#include "base/lines.h"
#include "symbols/recorded_run.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_SOURCE_BYTES ((size_t)64 << 20)

void source_options_clear(SourceOptions *options)
{
    g_strfreev(options->substitutions);
    g_strfreev(options->directories);
    g_strfreev(options->roots);
    *options = (SourceOptions){0};
}

static const char *find_separator(const char *rule)
{
    const char *equals = strchr(rule, '=');
    return equals ? equals : strchr(rule, ':');
}

/* Commas part rules only if every part is one; else they belong to a path. */
static GStrv split_rules(const char *text)
{
    g_auto(GStrv) rules = g_strsplit(text, ",", -1);
    for (GStrv rule = rules; *rule; rule++) {
        if (!find_separator(*rule))
            return g_strsplit(text, ",", 1);
    }
    return g_steal_pointer(&rules);
}

static bool is_root_or_home(const char *directory)
{
    g_autofree char *home = realpath(g_get_home_dir(), NULL);
    return g_str_equal(directory, "/") || g_strcmp0(directory, home) == 0;
}

SourceOptions source_options_confined(const SourceOptions *options)
{
    g_autoptr(GStrvBuilder) roots = g_strv_builder_new();
    if (options->roots)
        g_strv_builder_addv(roots, (const char **)options->roots);
    if (options->directories)
        g_strv_builder_addv(roots, (const char **)options->directories);
    for (GStrv text = options->substitutions; text && *text; text++) {
        g_auto(GStrv) rules = split_rules(*text);
        for (GStrv rule = rules; *rule && find_separator(*rule); rule++)
            g_strv_builder_add(roots, find_separator(*rule) + 1);
    }
    g_autofree char *here = realpath(".", NULL);
    if (here && !is_root_or_home(here))
        g_strv_builder_add(roots, here);
    return (SourceOptions){
        .substitutions = g_strdupv(options->substitutions),
        .directories = g_strdupv(options->directories),
        .is_confined = true,
        .roots = g_strv_builder_end(roots),
    };
}

static bool check_directories(GStrv directories, GError **error)
{
    for (GStrv directory = directories; directory && *directory; directory++) {
        if (!g_file_test(*directory, G_FILE_TEST_IS_DIR))
            return fail(error, ERROR_NOT_FOUND, "%s is not a folder of sources", *directory);
    }
    return true;
}

bool source_options_check(const SourceOptions *options, GError **error)
{
    for (GStrv rule = options->substitutions; rule && *rule; rule++) {
        if (!find_separator(*rule))
            return fail(error, ERROR_USAGE, "--substitute takes OLD=NEW, not '%s'", *rule);
    }
    return check_directories(options->directories, error) &&
           check_directories(options->roots, error);
}

static char *apply_rule(const char *rule, const char *path)
{
    const char *separator = find_separator(rule);
    if (!separator)
        return NULL;
    size_t length = separator - rule;
    while (length > 0 && rule[length - 1] == '/')
        length--;
    if (strncmp(rule, path, length) != 0 || (path[length] != '/' && path[length]))
        return NULL;
    return g_build_filename(separator[1] ? separator + 1 : ".", path + length, NULL);
}

char *source_substitute(const SourceOptions *options, const char *path)
{
    for (GStrv text = options->substitutions; text && *text; text++) {
        g_auto(GStrv) rules = split_rules(*text);
        for (GStrv rule = rules; *rule; rule++) {
            char *moved = apply_rule(*rule, path);
            if (moved)
                return moved;
        }
    }
    return g_strdup(path);
}

/* Judges the file that was opened, not its name, so that no symlink or race leads outside. */
static bool is_beneath_a_root(const SourceOptions *options, const char *fd_link)
{
    g_autofree char *real = g_file_read_link(fd_link, NULL);
    for (GStrv root = options->roots; real && root && *root; root++) {
        g_autofree char *real_root = realpath(*root, NULL);
        g_autofree char *prefix = real_root ? g_build_filename(real_root, "/", NULL) : NULL;
        /* Hidden files hold keys and tokens, never sources. */
        if (prefix && g_str_has_prefix(real, prefix) && !strstr(real + strlen(prefix) - 1, "/."))
            return true;
    }
    return false;
}

/* A descriptor for reading; or -1, and then `was_denied` is set if the roots were the cause. */
static int open_candidate(const SourceOptions *options, const char *path, bool *was_denied)
{
    /* O_PATH, because merely opening a device can act on it. */
    AUTO_FD int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return -1;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
    if (options->is_confined && !is_beneath_a_root(options, link)) {
        *was_denied = true;
        return -1;
    }
    return open(link, O_RDONLY | O_CLOEXEC);
}

typedef struct {
    const SourceOptions *options;
    const BuiltCode
        *code; /* until its evidence is gathered, which only a file that is there needs */
    const char *built_path;
    SourceEvidence evidence;
    char *text;
    bool was_denied;
    SourceMatch mismatch; /* of the first file that was there, but is not the one */
    GError *error;
} SourceSearch;

/* The user vouches for the age of a file that an option led to: a new checkout has new times. */
static void try_candidate(SourceSearch *search, const char *path, bool is_vouched_for)
{
    if (search->text || search->error)
        return;
    AUTO_FD int fd = open_candidate(search->options, path, &search->was_denied);
    g_autoptr(GBytes) content =
        fd < 0 ? NULL : file_read_fd(fd, path, MAX_SOURCE_BYTES, &search->error);
    if (!content)
        return;
    if (search->code)
        search->evidence =
            source_evidence_gather(g_steal_pointer(&search->code), search->built_path);
    SourceMatch match = source_evidence_judge(&search->evidence, content, file_written_ns(path));
    if (match == SOURCE_AS_BUILT || (match == SOURCE_NEWER && is_vouched_for))
        search->text = g_strndup(g_bytes_get_data(content, NULL) ?: "", g_bytes_get_size(content));
    search->mismatch = MAX(search->mismatch, match);
}

static void explain(SourceSearch *search, const char *path, GError **error)
{
    if (search->error)
        g_propagate_error(error, search->error);
    else if (search->mismatch == SOURCE_DIFFERS)
        set_error(error, ERROR_NOT_FOUND,
                  "%s differs from the source that was built, so its text is not shown; name a "
                  "checkout of that version with --source-dir",
                  path);
    else if (search->mismatch == SOURCE_NEWER)
        set_error(error, ERROR_NOT_FOUND,
                  "%s was written after the build, so its text is not shown; if it is unchanged, "
                  "name its folder with --source-dir",
                  path);
    else if (search->was_denied)
        set_error(error, ERROR_DENIED,
                  "%s is outside the source roots; allow its folder with --source-root", path);
    else
        set_error(error, ERROR_NOT_FOUND,
                  "cannot find the source %s; use --source-dir DIR or --substitute OLD=NEW", path);
}

char *source_read(const SourceOptions *options, const char *path, const BuiltCode *code,
                  GError **error)
{
    SourceSearch search = {options, code, path};
    g_autofree char *moved = source_substitute(options, path);
    if (*path)
        try_candidate(&search, moved, !g_str_equal(moved, path));
    for (const char *tail = *path ? path : NULL; tail; tail = strchr(tail + 1, '/')) {
        for (GStrv root = options->directories; root && *root; root++) {
            g_autofree char *candidate = g_build_filename(*root, tail, NULL);
            try_candidate(&search, candidate, true);
        }
    }
    source_evidence_clear(&search.evidence);
    if (!search.text)
        explain(&search, path, error);
    return search.text;
}

GStrv source_read_lines(const SourceOptions *options, const char *path, const BuiltCode *code,
                        GError **error)
{
    g_autofree char *text = source_read(options, path, code, error);
    if (!text)
        return NULL;
    GPtrArray *lines = g_ptr_array_new();
    const char *at = text + lines_mark_size(text, strlen(text));
    while (*at) {
        /* Compilers end a line at LF, CRLF or a lone CR. */
        size_t length = strcspn(at, "\r\n");
        g_ptr_array_add(lines, g_strndup(at, length));
        at += length;
        at += *at == '\r';
        at += *at == '\n';
    }
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}
