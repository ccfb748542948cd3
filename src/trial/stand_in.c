#include "trial/stand_in.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/proc_maps.h"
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

typedef struct {
    char *installed;
    char *path;
    int watch;
} Copy;

struct StandIn {
    Copy copies[MOST_MEMBERS];
    size_t count;
    char *redirect; /* the audit library; NULL when namespaces work */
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

bool enter_mount_namespace(void)
{
    /* Root in a user namespace could neither change user nor use other users' files. */
    bool entered = geteuid() == 0 ? unshare(CLONE_NEWNS) == 0 : enter_user_namespace();
    return entered && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool stand_in_mount(const StandIn *stand_in)
{
    if (stand_in->redirect)
        return true;
    if (!enter_mount_namespace())
        return false;
    for (size_t place = 0; place < stand_in->count; place++) {
        const Copy *copy = &stand_in->copies[place];
        if (mount(copy->path, copy->installed, NULL, MS_BIND, NULL) < 0)
            return false;
    }
    return true;
}

static bool mount_stand_in(const void *stand_in)
{
    return stand_in_mount(stand_in);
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

bool audit_library_write(const char *path, GBytes *content, GError **error)
{
    AUTO_FD int fd = create_program_file(path, error);
    size_t size;
    const void *data = g_bytes_get_data(content, &size);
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

static bool add_copy(StandIn *stand_in, const char *installed, const char *folder, GError **error)
{
    g_autofree char *root = g_strdup_printf("%s/%02zu", folder, stand_in->count);
    Copy *copy = &stand_in->copies[stand_in->count++];
    *copy = (Copy){g_strdup(installed), shadow_tree_make(root, installed, error), .watch = -1};
    AUTO_FD int empty = copy->path ? create_program_file(copy->path, error) : -1;
    return empty >= 0;
}

StandIn *stand_in_new(const char *const *installed, const char *folder, GError **error)
{
    g_autoptr(StandIn) stand_in = g_new0(StandIn, 1);
    if (!make_folder(folder, error))
        return NULL;
    for (; *installed; installed++) {
        if (!add_copy(stand_in, *installed, folder, error))
            return NULL;
    }
    if (!child_can_prepare(mount_stand_in, stand_in)) {
        g_autoptr(GBytes) library = redirect_library();
        stand_in->redirect = g_build_filename(folder, "redirect.so", NULL);
        if (!audit_library_write(stand_in->redirect, library, error))
            return NULL;
    }
    return g_steal_pointer(&stand_in);
}

void stand_in_free(StandIn *stand_in)
{
    for (size_t place = 0; place < stand_in->count; place++) {
        Copy *copy = &stand_in->copies[place];
        close_fd(&copy->watch);
        g_free(copy->installed);
        g_free(copy->path);
    }
    g_free(stand_in->redirect);
    g_free(stand_in);
}

bool stand_in_uses_namespace(const StandIn *stand_in)
{
    return !stand_in->redirect;
}

size_t stand_in_count(const StandIn *stand_in)
{
    return stand_in->count;
}

static bool load_copy(Copy *copy, const char *file, GError **error)
{
    AUTO_FD int from = open(file, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return fail_errno(error, "cannot open %s", file);
    AUTO_FD int to = create_program_file(copy->path, error);
    if (to < 0 || !file_copy_fd(from, to, copy->path, error))
        return false;
    close_fd(&copy->watch);
    copy->watch = open_watch_start(copy->path, error);
    return copy->watch >= 0;
}

bool stand_in_load(StandIn *stand_in, const Variant *variant, GError **error)
{
    for (size_t place = 0; place < stand_in->count; place++) {
        if (!load_copy(&stand_in->copies[place], variant->files[place], error))
            return false;
    }
    return true;
}

const char *stand_in_path(const StandIn *stand_in, size_t place)
{
    return stand_in->copies[place].path;
}

bool stand_in_is_mapped_as(const StandIn *stand_in, size_t place, const char *name)
{
    const Copy *copy = &stand_in->copies[place];
    /* A file without a build id is marked as deleted if its namespace ends before it is read. */
    g_autofree char *path = g_strdup(name);
    proc_maps_cut_deleted(path);
    return g_str_equal(path, copy->path) ||
           (!stand_in->redirect && g_str_equal(path, copy->installed));
}

Members stand_in_take_opened(StandIn *stand_in)
{
    Members opened = 0;
    for (size_t place = 0; place < stand_in->count; place++) {
        if (open_watch_take(stand_in->copies[place].watch) > 0)
            opened |= member_bit(place);
    }
    return opened;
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

GStrv audit_library_add(GStrv envp, const char *path)
{
    g_autofree char *audit = g_strjoin(":", path, g_environ_getenv(envp, "LD_AUDIT"), NULL);
    /* Under an audit library, the thread-local data of jemalloc and the like needs spare room. */
    g_autofree char *tunables = g_strjoin(":", "glibc.rtld.optional_static_tls=16384",
                                          g_environ_getenv(envp, "GLIBC_TUNABLES"), NULL);
    envp = g_environ_setenv(envp, "GLIBC_TUNABLES", tunables, TRUE);
    return g_environ_setenv(envp, "LD_AUDIT", audit, TRUE);
}

static GStrv set_numbered(GStrv envp, const char *name, size_t place, const char *value)
{
    g_autofree char *key = place ? g_strdup_printf("%s_%zu", name, place + 1) : g_strdup(name);
    return g_environ_setenv(envp, key, value, TRUE);
}

GStrv stand_in_environment(const StandIn *stand_in, GStrv envp)
{
    if (!stand_in->redirect)
        return envp;
    for (size_t place = 0; place < stand_in->count; place++) {
        envp = set_numbered(envp, "PERFSMITH_INSTALLED", place, stand_in->copies[place].installed);
        envp = set_numbered(envp, "PERFSMITH_STAND_IN", place, stand_in->copies[place].path);
    }
    return audit_library_add(envp, stand_in->redirect);
}

/* A static program has no loader, but can be started directly. */
const char *stand_in_program(const StandIn *stand_in, const ChildOptions *options)
{
    g_autofree char *program =
        stand_in->redirect ? resolve_program(options->argv[0], options->directory) : NULL;
    for (size_t place = 0; program && place < stand_in->count; place++) {
        if (g_str_equal(program, stand_in->copies[place].installed))
            return stand_in->copies[place].path;
    }
    return NULL;
}
