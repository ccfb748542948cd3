#include "trial/write_watch.h"

#include "base/file.h"
#include "trial/write_filter.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { MOST_FILES = 1000000, MOST_BACKUP_BYTES = 1 << 30 };

typedef struct {
    bool existed;
    struct stat before;
    bool was_replaced;
    char *backup; /* or NULL */
} WrittenFile;

struct WriteWatch {
    char *backup_folder;
    int ours,
        theirs; /* the socket by which the listener comes, and by which the thread is stopped */
    GThread *thread;

    /* The thread's, until it has ended. */
    GHashTable *files; /* path to WrittenFile */
    off_t backup_bytes;
    bool has_listened;
    bool has_missed;
};

static void written_file_free(void *data)
{
    WrittenFile *file = data;
    if (file->backup)
        unlink(file->backup);
    g_free(file->backup);
    g_free(file);
}

static bool is_device_or_kernel(const char *path)
{
    return (g_str_has_prefix(path, "/dev/") && !g_str_has_prefix(path, "/dev/shm/")) ||
           g_str_has_prefix(path, "/proc/") || g_str_has_prefix(path, "/sys/");
}

/* Without symlinks, as far as it exists. */
static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real_folder = realpath(folder, NULL);
    return real_folder ? g_build_filename(real_folder, name, NULL) : NULL;
}

static bool copy_content(const char *from_path, const char *to_path)
{
    AUTO_FD int from = open(from_path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    AUTO_FD int to = from >= 0 ? open(to_path, flags, 0600) : -1;
    return to >= 0 && file_copy_fd(from, to, to_path, NULL);
}

static void back_up(WriteWatch *watch, const char *path, WrittenFile *file)
{
    if (!watch->backup_folder || !file->existed || !S_ISREG(file->before.st_mode) ||
        watch->backup_bytes + file->before.st_size > MOST_BACKUP_BYTES)
        return;
    g_autofree char *backup =
        g_strdup_printf("%s/backup-%u", watch->backup_folder, g_hash_table_size(watch->files));
    watch->backup_bytes += file->before.st_size;
    if (copy_content(path, backup))
        file->backup = g_steal_pointer(&backup);
    else
        unlink(backup);
}

static void note_call(WriteWatch *watch, const struct seccomp_notif *held)
{
    WriteCall call = write_filter_decode(held);
    g_autofree char *named = call.path;
    g_autofree char *path = named && !is_device_or_kernel(named) ? resolve(named) : NULL;
    watch->has_missed |= call.is_secret || g_hash_table_size(watch->files) >= MOST_FILES;
    if (!path || watch->has_missed || is_device_or_kernel(path))
        return;
    WrittenFile *file = g_hash_table_lookup(watch->files, path);
    if (!file) {
        file = g_new0(WrittenFile, 1);
        file->existed = lstat(path, &file->before) == 0;
        back_up(watch, path, file);
        g_hash_table_insert(watch->files, g_steal_pointer(&path), file);
    }
    file->was_replaced |= call.replaces;
}

typedef struct {
    struct msghdr header;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} FdMessage;

static void fd_message_init(FdMessage *message)
{
    *message = (FdMessage){.part = {&message->byte, 1}};
    message->header = (struct msghdr){
        .msg_iov = &message->part,
        .msg_iovlen = 1,
        .msg_control = message->control,
        .msg_controllen = sizeof message->control,
    };
}

static int receive_listener(int channel)
{
    FdMessage message;
    fd_message_init(&message);
    int listener = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &message.header, MSG_CMSG_CLOEXEC)) > 0 &&
        CMSG_FIRSTHDR(&message.header))
        memcpy(&listener, CMSG_DATA((struct cmsghdr *)message.control), sizeof listener);
    return listener;
}

void write_watch_install(const WriteWatch *watch)
{
    AUTO_FD int listener = write_filter_install();
    if (listener < 0)
        return;
    FdMessage message;
    fd_message_init(&message);
    struct cmsghdr *rights = (struct cmsghdr *)message.control;
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof listener), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &listener, sizeof listener);
    sendmsg(watch->theirs, &message.header, MSG_NOSIGNAL);
}

static void *serve_calls(void *data)
{
    WriteWatch *watch = data;
    AUTO_FD int listener = receive_listener(watch->ours);
    watch->has_listened = listener >= 0;
    struct pollfd waits[] = {{listener, POLLIN}, {watch->ours, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) > 0 &&
           (waits[0].revents & POLLIN) && !waits[1].revents) {
        struct seccomp_notif held = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &held) < 0)
            continue;
        note_call(watch, &held);
        struct seccomp_notif_resp go_on = {held.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
    }
    return NULL;
}

WriteWatch *write_watch_new(const char *backup_folder, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        set_error_from_errno(error, "cannot watch what the command writes");
        return NULL;
    }
    WriteWatch *watch = g_new(WriteWatch, 1);
    *watch = (WriteWatch){g_strdup(backup_folder), ends[0], ends[1]};
    watch->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, written_file_free);
    watch->thread = g_thread_new("write-watch", serve_calls, watch);
    return watch;
}

static void stop_thread(WriteWatch *watch)
{
    if (!watch->thread)
        return;
    shutdown(watch->theirs, SHUT_WR);
    g_thread_join(g_steal_pointer(&watch->thread));
}

void write_watch_free(WriteWatch *watch)
{
    stop_thread(watch);
    close_fd(&watch->ours);
    close_fd(&watch->theirs);
    g_hash_table_unref(watch->files);
    g_free(watch->backup_folder);
    g_free(watch);
}

/* A folder is here because it was renamed into place, with all that it holds. */
static void add_hashes(GHashTable *hashes, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return;
    if (S_ISREG(status.st_mode)) {
        char *hash = file_hash(path, NULL);
        g_hash_table_insert(hashes, g_strdup(path), hash ? hash : g_strdup("unreadable"));
    }
    g_autoptr(GDir) entries = S_ISDIR(status.st_mode) ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        add_hashes(hashes, inner);
    }
}

/* A database is opened for writing by those who only read it. */
static bool was_written(const char *path, const WrittenFile *file)
{
    struct stat now;
    if (lstat(path, &now) < 0)
        return false;
    if (!file->existed || now.st_ino != file->before.st_ino)
        return true;
    return S_ISREG(now.st_mode) &&
           (file->was_replaced || now.st_size != file->before.st_size ||
            memcmp(&now.st_mtim, &file->before.st_mtim, sizeof now.st_mtim) != 0);
}

GHashTable *write_watch_finish(WriteWatch *watch)
{
    stop_thread(watch);
    if (!watch->has_listened || watch->has_missed)
        return NULL;
    GHashTable *hashes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, watch->files);
    for (void *path, *file; g_hash_table_iter_next(&each, &path, &file);) {
        if (was_written(path, file))
            add_hashes(hashes, path);
    }
    return hashes;
}

void write_watch_undo(const WriteWatch *watch, const char *path)
{
    const WrittenFile *file = g_hash_table_lookup(watch->files, path);
    if (file && file->backup)
        copy_content(file->backup, path);
    else if (file && !file->existed && watch->backup_folder)
        unlink(path);
}
