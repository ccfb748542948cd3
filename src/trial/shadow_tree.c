#include "trial/shadow_tree.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder that cannot be listed has nothing that a program would find by looking. */
static bool link_entries(const char *root, const char *folder, const char *except, const char *path,
                         GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    g_autofree char *own = g_build_filename(folder, except, NULL);
    bool holds_the_file = g_str_equal(own, path);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (g_str_equal(name, except))
            continue;
        g_autofree char *real = g_build_filename(folder, name, NULL);
        g_autofree char *link = g_build_filename(root, real, NULL);
        /* libfoo.so.1 beside libfoo.so.1.2 must lead to the stand-in too. */
        g_autofree char *resolved = holds_the_file ? realpath(real, NULL) : NULL;
        if (symlink(g_strcmp0(resolved, path) == 0 ? except : real, link) < 0)
            return fail_errno(error, "cannot make the link %s", link);
    }
    return true;
}

char *shadow_tree_make(const char *root, const char *path, GError **error)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    g_autoptr(GString) folder = g_string_new("/");
    for (size_t i = 0; names[i]; i++) {
        g_autofree char *shadow = g_build_filename(root, folder->str, NULL);
        if (mkdir(shadow, 0755) < 0 || chmod(shadow, 0755) < 0) {
            set_error_from_errno(error, "cannot make the folder %s", shadow);
            return NULL;
        }
        if (!link_entries(root, folder->str, names[i], path, error))
            return NULL;
        g_string_append_printf(folder, "%s/", names[i]);
    }
    return g_build_filename(root, path, NULL);
}
