#include "views/sources.h"

#include "base/file.h"
#include "base/lines.h"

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
            return fail(error, ERROR_NOT_FOUND, "%s is not a directory of sources", *directory);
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

static int open_source(const SourceOptions *options, const char *path, bool *was_denied)
{
    g_autofree char *moved = source_substitute(options, path);
    int fd = open_candidate(options, moved, was_denied);
    for (const char *tail = path; fd < 0 && tail; tail = strchr(tail + 1, '/')) {
        for (GStrv root = options->directories; fd < 0 && root && *root; root++) {
            g_autofree char *candidate = g_build_filename(*root, tail, NULL);
            fd = open_candidate(options, candidate, was_denied);
        }
    }
    return fd;
}

char *source_read(const SourceOptions *options, const char *path, GError **error)
{
    bool was_denied = false;
    AUTO_FD int fd = *path ? open_source(options, path, &was_denied) : -1;
    if (fd < 0 && was_denied) {
        set_error(error, ERROR_DENIED,
                  "%s is outside the source roots; allow its directory with --source-root", path);
        return NULL;
    }
    if (fd < 0) {
        set_error(error, ERROR_NOT_FOUND,
                  "cannot find the source %s; use --source-dir DIR or --substitute OLD=NEW", path);
        return NULL;
    }
    g_autoptr(GBytes) bytes = file_read_fd(fd, path, MAX_SOURCE_BYTES, error);
    if (!bytes)
        return NULL;
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    return g_strndup(text ? text : "", size);
}

GStrv source_read_lines(const SourceOptions *options, const char *path, GError **error)
{
    g_autofree char *text = source_read(options, path, error);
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
