#include "symbols/files/rooted_file.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

char *rooted_file_name(const char *root, const char *path)
{
    return root ? g_build_filename(root, path, NULL) : g_strdup(path);
}

/* An O_PATH descriptor, which reaches no driver and waits for no writer. */
static int resolve(const char *root, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (!root)
        return open(path, flags);
    AUTO_FD int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT};
    int fd = syscall(SYS_openat2, folder, path, &how, sizeof how);
    /* Kernels before 5.6 lack the call, and old container filters refuse it. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return openat(folder, path + strspn(path, "/"), flags);
    return fd;
}

static int open_regular(const char *root, const char *path, int flags, GError **error)
{
    g_autofree char *name = rooted_file_name(root, path);
    AUTO_FD int found = resolve(root, path, flags);
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0) {
        set_error_from_errno(error, "cannot open %s", name);
        return -1;
    }
    if (!S_ISREG(status.st_mode)) {
        set_error(error, ERROR_UNSUPPORTED, "%s is not a regular file", name);
        return -1;
    }
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", found);
    int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        set_error_from_errno(error, "cannot open %s", name);
    return fd;
}

int rooted_file_open(const char *root, const char *path, GError **error)
{
    return open_regular(root, path, 0, error);
}

int rooted_file_open_no_follow(const char *root, const char *path, GError **error)
{
    return open_regular(root, path, O_NOFOLLOW, error);
}

int rooted_folder_open(const char *root, const char *path)
{
    return resolve(root, path, O_DIRECTORY);
}
