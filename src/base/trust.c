#include "base/trust.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SYMLINKS = 40 };

static bool trust_entry(const char *entry, const struct stat *status, bool is_last, GError **error)
{
    if (status->st_uid != 0 && status->st_uid != geteuid())
        return fail(error, ERROR_DENIED, "%s belongs to user %u; change its owner", entry,
                    status->st_uid);
    bool protects_entries = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX) && !is_last;
    if (S_ISLNK(status->st_mode) || protects_entries)
        return true;
    /* With an access control list, the group's bits are the most that any entry of it grants. */
    if (status->st_mode & (S_IWGRP | S_IWOTH))
        return fail(error, ERROR_DENIED, "%s is writable by %s; use chmod go-w", entry,
                    status->st_mode & S_IWOTH ? "everyone" : "its group");
    return true;
}

/* Follows `path` from the folder `at`, which is trusted, and leaves where it ends in `at`. */
static bool walk(char **at, const char *path, bool ends_here, int *symlinks, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (size_t i = 0; parts[i]; i++) {
        const char *part = i == 0 && path[0] == '/' ? "/" : parts[i];
        g_autofree char *entry = g_canonicalize_filename(*part ? part : ".", *at);
        bool is_last = ends_here && !parts[i + 1];
        struct stat status;
        if (lstat(entry, &status) < 0)
            return fail_errno(error, "cannot examine %s", entry);
        if (!trust_entry(entry, &status, is_last, error))
            return false;
        if (!S_ISLNK(status.st_mode)) {
            g_free(*at);
            *at = g_steal_pointer(&entry);
            continue;
        }
        g_autofree char *target = g_file_read_link(entry, NULL);
        if (!target || ++*symlinks > MAX_SYMLINKS)
            return fail(error, ERROR_FAILED, "cannot follow the symlink %s", entry);
        if (!walk(at, target, is_last, symlinks, error))
            return false;
    }
    return true;
}

bool trust_path(const char *path, GError **error)
{
    g_autofree char *current = g_get_current_dir();
    g_autofree char *absolute =
        g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(current, path, NULL);
    g_autofree char *at = g_strdup("/");
    int symlinks = 0;
    g_autoptr(GError) cause = NULL;
    if (walk(&at, absolute, true, &symlinks, &cause))
        return true;
    if (error_is(cause, ERROR_DENIED))
        g_prefix_error(&cause, "another user could change %s: ", path);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
