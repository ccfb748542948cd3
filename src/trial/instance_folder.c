#include "trial/instance_folder.h"

#include "base/file.h"
#include "trial/stand_in.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

bool instance_folder_enter(const InstanceFolder *folder)
{
    if (!folder->parent)
        return true;
    if (!enter_mount_namespace())
        return false;
    AUTO_FD int real = open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", real);
    return real >= 0 && mount("perfsmith", folder->parent, "tmpfs", 0, "mode=711,size=4k") == 0 &&
           mkdir(folder->path, 0700) == 0 && mount(source, folder->path, NULL, MS_BIND, NULL) == 0;
}

static bool enter_folder(const void *folder)
{
    return instance_folder_enter(folder);
}

static bool open_to_server(InstanceFolder *folder, const char *parent, const ChildUser *user)
{
    if (user)
        return chown(folder->path, user->uid, user->gid) == 0 && chmod(parent, 0711) == 0;
    if (geteuid() != 0)
        return true;
    folder->parent = g_strdup(parent);
    if (child_can_prepare(enter_folder, folder))
        return chmod(folder->path, 0777) == 0;
    /* Without namespaces, the setup command must give the folder to the server's user. */
    g_clear_pointer(&folder->parent, g_free);
    return chmod(folder->path, 0755) == 0 && chmod(parent, 0711) == 0;
}

InstanceFolder *instance_folder_new(const char *parent, const ChildUser *user, GError **error)
{
    g_autofree char *path = g_build_filename(parent, "XXXXXX", NULL);
    if (!g_mkdtemp(path)) {
        set_error_from_errno(error, "cannot make a folder for the server in %s", parent);
        return NULL;
    }
    g_autoptr(InstanceFolder) folder = g_new0(InstanceFolder, 1);
    folder->path = g_steal_pointer(&path);
    if (!open_to_server(folder, parent, user)) {
        set_error_from_errno(error, "cannot open %s to the server", folder->path);
        return NULL;
    }
    return g_steal_pointer(&folder);
}

void instance_folder_free(InstanceFolder *folder)
{
    file_remove_tree(folder->path);
    g_free(folder->path);
    g_free(folder->parent);
    g_free(folder);
}
