#include "trial/stand_in.h"

#include "base/embed.h"
#include "base/file.h"
#include "trial/open_watch.h"
#include "trial/shadow_tree.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

EMBED_BYTES(redirect_library, PRELOAD_DIRECTORY "/redirect.so")

struct StandIn {
    char *installed;
    char *copy;
    char *redirect; /* the audit library; NULL when namespaces work */
    int watch;
    GStrv envp;
};

static bool write_setting(const char *path, const char *text)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

/* The user keeps their own ids in there, so that the program does not take itself for root. */
static bool enter_user_namespace(void)
{
    char uid_map[32];
    char gid_map[32];
    snprintf(uid_map, sizeof uid_map, "%u %u 1", geteuid(), geteuid());
    snprintf(gid_map, sizeof gid_map, "%u %u 1", getegid(), getegid());
    /* After a drop of privilege, /proc/self belongs to root until this is set again. */
    prctl(PR_SET_DUMPABLE, 1);
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", uid_map) &&
           write_setting("/proc/self/gid_map", gid_map);
}

static bool mount_stand_in(const void *data)
{
    const StandIn *stand_in = data;
    /* Root in a user namespace could neither change user nor use other users' files. */
    bool entered = geteuid() == 0 ? unshare(CLONE_NEWNS) == 0 : enter_user_namespace();
    return entered && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
           mount(stand_in->copy, stand_in->installed, NULL, MS_BIND, NULL) == 0;
}

/* A held child does all of the set-up and, as it is never released, runs nothing. */
static bool namespace_works(const StandIn *stand_in)
{
    ChildOptions options = {
        .argv = (char *[]){"true", NULL},
        .hold = true,
        .prepare = mount_stand_in,
        .prepare_data = stand_in,
    };
    g_autoptr(Child) child = child_start(&options, NULL);
    return child != NULL;
}

/* Nothing here outlives the run, so nothing is synced. */
static int create_program_file(const char *path, GError **error)
{
    unlink(path);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    if (fd < 0 || fchmod(fd, 0755) < 0) {
        set_error_from_errno(error, "cannot create %s", path);
        return -1;
    }
    return g_steal_fd(&fd);
}

static bool write_program_file(const char *path, GBytes *content, GError **error)
{
    AUTO_FD int fd = create_program_file(path, error);
    size_t size = 0;
    const void *data = content ? g_bytes_get_data(content, &size) : NULL;
    return fd >= 0 && file_write_all(fd, data, size, path, error);
}

static bool make_folder(const char *folder, GError **error)
{
    struct statvfs volume;
    if (mkdir(folder, 0755) < 0 || chmod(folder, 0755) < 0 || statvfs(folder, &volume) < 0)
        return fail_errno(error, "cannot make the folder %s", folder);
    if (volume.f_flag & ST_NOEXEC)
        return fail(error, ERROR_DENIED,
                    "%s is mounted noexec; set TMPDIR to a folder from which programs can run",
                    folder);
    return true;
}

StandIn *stand_in_new(const char *installed, const char *folder, GError **error)
{
    g_autoptr(StandIn) stand_in = g_new0(StandIn, 1);
    stand_in->watch = -1;
    stand_in->installed = g_strdup(installed);
    g_autofree char *root = g_build_filename(folder, "root", NULL);
    if (!make_folder(folder, error) ||
        !(stand_in->copy = shadow_tree_make(root, installed, error)) ||
        !write_program_file(stand_in->copy, NULL, error))
        return NULL;
    if (!namespace_works(stand_in)) {
        g_autoptr(GBytes) library = redirect_library();
        stand_in->redirect = g_build_filename(folder, "redirect.so", NULL);
        if (!write_program_file(stand_in->redirect, library, error))
            return NULL;
    }
    return g_steal_pointer(&stand_in);
}

void stand_in_free(StandIn *stand_in)
{
    close_fd(&stand_in->watch);
    g_free(stand_in->installed);
    g_free(stand_in->copy);
    g_free(stand_in->redirect);
    g_strfreev(stand_in->envp);
    g_free(stand_in);
}

bool stand_in_uses_namespace(const StandIn *stand_in)
{
    return !stand_in->redirect;
}

bool stand_in_load(StandIn *stand_in, const char *file, GError **error)
{
    AUTO_FD int from = open(file, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return fail_errno(error, "cannot open %s", file);
    AUTO_FD int to = create_program_file(stand_in->copy, error);
    if (to < 0 || !file_copy_fd(from, to, stand_in->copy, error))
        return false;
    close_fd(&stand_in->watch);
    stand_in->watch = open_watch_start(stand_in->copy, error);
    return stand_in->watch >= 0;
}

const char *stand_in_path(const StandIn *stand_in)
{
    return stand_in->copy;
}

char *resolve_program(const char *command, const char *directory)
{
    g_autofree char *found = NULL;
    if (!strchr(command, '/'))
        found = g_find_program_in_path(command);
    else if (directory && !g_path_is_absolute(command))
        found = g_build_filename(directory, command, NULL);
    else
        found = g_strdup(command);
    return found ? realpath(found, NULL) : NULL;
}

static void redirect_loader(StandIn *stand_in, ChildOptions *options)
{
    GStrv envp = options->envp ? g_strdupv((GStrv)options->envp) : g_get_environ();
    g_autofree char *audit =
        g_strjoin(":", stand_in->redirect, g_environ_getenv(envp, "LD_AUDIT"), NULL);
    envp = g_environ_setenv(envp, "LD_AUDIT", audit, TRUE);
    envp = g_environ_setenv(envp, "PERFSMITH_INSTALLED", stand_in->installed, TRUE);
    envp = g_environ_setenv(envp, "PERFSMITH_STAND_IN", stand_in->copy, TRUE);
    g_strfreev(stand_in->envp);
    options->envp = stand_in->envp = envp;

    /* A static program has no loader, but can be started directly. */
    g_autofree char *program = resolve_program(options->argv[0], options->directory);
    if (g_strcmp0(program, stand_in->installed) == 0)
        options->program = stand_in->copy;
}

void stand_in_apply(StandIn *stand_in, ChildOptions *options)
{
    if (stand_in->redirect) {
        redirect_loader(stand_in, options);
        return;
    }
    options->prepare = mount_stand_in;
    options->prepare_data = stand_in;
}

bool stand_in_was_opened(StandIn *stand_in)
{
    return open_watch_take(stand_in->watch) > 0;
}
