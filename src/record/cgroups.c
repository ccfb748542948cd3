#include "record/cgroups.h"

#include "base/cleanup.h"

#include <fts.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>

char *cgroup_mount_point(GError **error)
{
    enum { MOUNT_POINT_FIELD = 4 };
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/self/mountinfo", &text, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (size_t i = 0; lines[i]; i++) {
        g_auto(GStrv) fields =
            strstr(lines[i], " - cgroup2 ") ? g_strsplit(lines[i], " ", -1) : NULL;
        if (fields && g_strv_length(fields) > MOUNT_POINT_FIELD)
            return g_strcompress(fields[MOUNT_POINT_FIELD]);
    }
    set_error(error, ERROR_UNSUPPORTED,
              "cgroup2 is not mounted; mount it, or record processes by their ids");
    return NULL;
}

static char *real_cgroup_folder(const char *path)
{
    struct statfs system;
    bool is_cgroup = statfs(path, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC &&
                     g_file_test(path, G_FILE_TEST_IS_DIR);
    return is_cgroup ? realpath(path, NULL) : NULL;
}

char *cgroup_find(const char *name, GError **error)
{
    char *folder = real_cgroup_folder(name);
    if (folder)
        return folder;
    g_autofree char *mount_point = cgroup_mount_point(error);
    if (!mount_point)
        return NULL;
    g_autofree char *beneath = g_build_filename(mount_point, name, NULL);
    folder = *name ? real_cgroup_folder(beneath) : NULL;
    if (!folder)
        set_error(error, ERROR_NOT_FOUND,
                  "there is no cgroup '%s' in %s; the line that starts with 0:: in "
                  "/proc/PID/cgroup names a process's",
                  name, mount_point);
    return folder;
}

char *cgroup_of_process(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
    g_autofree char *mount_point = cgroup_mount_point(NULL);
    g_autofree char *text = NULL;
    if (!mount_point || !g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "0::")) {
            g_autofree char *folder = g_build_filename(mount_point, *line + strlen("0::"), NULL);
            return real_cgroup_folder(folder);
        }
    }
    return NULL;
}

void cgroup_walk(const char *folder, CgroupVisitor visit, void *data)
{
    g_autofree char *mount_point = cgroup_mount_point(NULL);
    size_t prefix = mount_point && g_str_has_prefix(folder, mount_point) ? strlen(mount_point) : 0;
    char *roots[] = {(char *)folder, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        const char *path = entry->fts_path + prefix;
        struct stat status;
        if (entry->fts_info == FTS_D && stat(entry->fts_path, &status) == 0)
            visit(data, entry->fts_path, *path ? path : "/", status.st_ino);
    }
    fts_close(tree);
}
