#include "symbols/jit/home.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/proc_maps.h"
#include "symbols/files/rooted_file.h"
#include "symbols/jit/runtime.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAP_FOLDER "/tmp"

enum {
    MAX_PROC_FILE_SIZE = 32 << 20,
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
    /* In /proc/PID/stat, counted from the one after the command's name. */
    STAT_PARENT = 1,
    STAT_FLAGS = 6,
    STAT_START = 19,
    /* File systems round times, and the kernel's clock for them lags. */
    TIME_SLACK_SECONDS = 2,
};

/* The file's parts between the bytes `separator`; NULL if it cannot be read. */
static GStrv read_proc(pid_t pid, const char *name, char separator)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GBytes) content = fd < 0 ? NULL : file_read_fd(fd, path, MAX_PROC_FILE_SIZE, NULL);
    if (!content || g_bytes_get_size(content) == 0)
        return NULL;
    GPtrArray *parts = g_ptr_array_new();
    size_t size;
    const char *text = g_bytes_get_data(content, &size);
    for (size_t at = 0; at < size;) {
        const char *end = memchr(text + at, separator, size - at);
        size_t length = end ? (size_t)(end - text) - at : size - at;
        g_ptr_array_add(parts, g_strndup(text + at, length));
        at += length + 1;
    }
    g_ptr_array_add(parts, NULL);
    return (GStrv)g_ptr_array_free(parts, FALSE);
}

static char *read_proc_link(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return g_file_read_link(path, NULL);
}

static bool read_status(JitHome *home)
{
    g_auto(GStrv) lines = read_proc(home->pid, "status", '\n');
    bool has_users = false;
    for (char **line = lines; line && *line; line++) {
        if (g_str_has_prefix(*line, "NSpid:\t"))
            home->own_pid = (pid_t)strtol(strrchr(*line, '\t'), NULL, 10);
        if (!g_str_has_prefix(*line, "Uid:"))
            continue;
        char *next = *line + strlen("Uid:");
        for (size_t kind = 0; kind < USER_ID_KINDS; kind++)
            home->users[kind] = strtoul(next, &next, 10);
        has_users = true;
    }
    return has_users;
}

static void read_stat(JitHome *home)
{
    g_auto(GStrv) whole = read_proc(home->pid, "stat", '\0');
    const char *name_end = whole ? strrchr(whole[0], ')') : NULL;
    g_auto(GStrv) fields = name_end && name_end[1] ? g_strsplit(name_end + 2, " ", -1) : NULL;
    if (!fields || g_strv_length(fields) <= STAT_START)
        return;
    if (strtoul(fields[STAT_FLAGS], NULL, 10) & FLAG_FORKED_WITHOUT_EXEC)
        home->forked_from = (pid_t)strtol(fields[STAT_PARENT], NULL, 10);
    int64_t tick = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
    int64_t suspended = clock_ns(CLOCK_BOOTTIME) - clock_ns(CLOCK_MONOTONIC);
    home->started = MAX((strtoll(fields[STAT_START], NULL, 10) + 1) * tick - suspended, 0);
}

static bool is_ours(pid_t pid, const char *entry)
{
    g_autofree char *their_path = g_strdup_printf("/proc/%d/%s", pid, entry);
    g_autofree char *our_path = g_strconcat("/proc/self/", entry, NULL);
    struct stat theirs, ours;
    return stat(their_path, &theirs) < 0 || stat(our_path, &ours) < 0 ||
           (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino);
}

bool is_jitdump_path(const char *path, pid_t *own_pid)
{
    const char *name = strrchr(path, '/');
    if (!name || !g_str_has_prefix(name, "/jit-") || !g_str_has_suffix(name, ".dump"))
        return false;
    *own_pid = (pid_t)strtol(name + strlen("/jit-"), NULL, 10);
    return *own_pid > 0;
}

static char *find_mapped_dump(const JitHome *home)
{
    g_autoptr(ProcMaps) maps = proc_maps_open(home->pid, home->pid);
    for (MapsEntry entry; proc_maps_next(maps, &entry);) {
        pid_t owner;
        /* A forked child has its parent's mapped too. */
        if (is_jitdump_path(entry.name, &owner) && owner == home->own_pid)
            return g_strdup(entry.name);
    }
    return NULL;
}

static JitHome *new_home(pid_t pid)
{
    JitHome *home = g_new0(JitHome, 1);
    home->pid = home->own_pid = pid;
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++)
        home->held[format] = -1;
    return home;
}

void jit_home_free(JitHome *home)
{
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++)
        close_fd(&home->held[format]);
    g_free(home->root);
    g_free(home->program);
    g_strfreev(home->command);
    g_free(home->pypy_setting);
    g_free(home->directory);
    g_free(home->dump_path);
    g_free(home);
}

JitHome *jit_home_of_running(pid_t pid)
{
    g_autoptr(JitHome) home = new_home(pid);
    if (!read_status(home))
        return NULL;
    read_stat(home);
    if (!is_ours(pid, "ns/mnt") || !is_ours(pid, "root"))
        home->root = g_strdup_printf("/proc/%d/root", pid);
    g_autofree char *executable = read_proc_link(pid, "exe");
    home->program = executable ? g_path_get_basename(executable) : NULL;
    home->command = read_proc(pid, "cmdline", '\0');
    home->directory = read_proc_link(pid, "cwd");
    g_auto(GStrv) environment = read_proc(pid, "environ", '\0');
    home->pypy_setting = g_strdup(g_environ_getenv(environment, PYPY_VARIABLE));
    home->dump_path = find_mapped_dump(home);
    return g_steal_pointer(&home);
}

JitHome *jit_home_of_ended(pid_t pid, uint64_t started, const JitHome *relative)
{
    JitHome *home = new_home(pid);
    home->started = started;
    for (size_t kind = 0; kind < USER_ID_KINDS; kind++)
        home->users[kind] = relative ? relative->users[kind] : geteuid();
    home->directory = relative ? g_strdup(relative->directory) : g_get_current_dir();
    if (relative) {
        home->forked_from = relative->pid;
        home->root = g_strdup(relative->root);
        home->program = g_strdup(relative->program);
        home->command = g_strdupv(relative->command);
        home->pypy_setting = g_strdup(relative->pypy_setting);
    }
    return home;
}

static char *pypy_log_path(const JitHome *home)
{
    const char *pattern = pypy_log_pattern(home->pypy_setting);
    /* Without "%d" the file is the first process's alone. */
    if (!pattern || (home->forked_from && !strstr(pattern, "%d")))
        return NULL;
    g_autoptr(GString) path = g_string_new(pattern);
    g_autofree char *number = g_strdup_printf("%d", home->own_pid);
    g_string_replace(path, "%d", number, 1);
    if (path->str[0] == '/')
        return g_strdup(path->str);
    return home->directory ? g_build_filename(home->directory, path->str, NULL) : NULL;
}

char *jit_home_path(const JitHome *home, JitFormat format)
{
    if (format == JIT_PERF_MAP)
        return g_strdup_printf(MAP_FOLDER "/perf-%d.map", home->own_pid);
    return format == JIT_DUMP ? g_strdup(home->dump_path) : pypy_log_path(home);
}

void jit_home_hold_files(JitHome *home)
{
    for (JitFormat format = 0; home->root && format < JIT_FORMAT_COUNT; format++) {
        g_autofree char *path = jit_home_path(home, format);
        if (!path || home->held[format] >= 0)
            continue;
        /* A map may not be there yet. */
        home->held[format] = format == JIT_PERF_MAP
                                 ? rooted_folder_open(home->root, MAP_FOLDER)
                                 : rooted_file_open_no_follow(home->root, path, NULL);
    }
}

void jit_home_hold_open_dump(JitHome *home)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", home->pid);
    g_autofree char *unlinked = g_strconcat(home->dump_path, " (deleted)", NULL);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    const char *name;
    while (descriptors && home->held[JIT_DUMP] < 0 && (name = g_dir_read_name(descriptors))) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        if (target &&
            (g_str_has_suffix(target, home->dump_path) || g_str_has_suffix(target, unlinked)))
            home->held[JIT_DUMP] = rooted_file_open(NULL, link, NULL);
    }
}

static int open_unchecked(const JitHome *home, JitFormat format, const char *path, GError **error)
{
    if (home->held[format] < 0)
        return rooted_file_open_no_follow(home->root, path, error);
    g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", home->held[format]);
    return format == JIT_PERF_MAP ? rooted_file_open_no_follow(held, strrchr(path, '/'), error)
                                  : rooted_file_open(NULL, held, error);
}

static bool check_origin(const JitHome *home, int fd, const char *path, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", path);
    bool is_owned = false;
    for (size_t kind = 0; kind < USER_ID_KINDS; kind++)
        is_owned |= status.st_uid == home->users[kind];
    if (!is_owned)
        return fail(error, ERROR_DENIED, "%s belongs to user %u, and the process to user %u", path,
                    status.st_uid, home->users[0]);
    int64_t age = clock_ns(CLOCK_MONOTONIC) - (int64_t)home->started;
    int64_t start = (clock_ns(CLOCK_REALTIME) - age) / NS_PER_SECOND;
    if (home->started && status.st_mtime < start - TIME_SLACK_SECONDS)
        return fail(error, ERROR_DENIED, "%s is left from an earlier process with the same id",
                    path);
    return true;
}

int jit_home_open(const JitHome *home, JitFormat format, GError **error)
{
    g_autofree char *path = jit_home_path(home, format);
    if (!path) {
        set_error(error, ERROR_NOT_FOUND, "process %d writes no such file", home->pid);
        return -1;
    }
    AUTO_FD int fd = open_unchecked(home, format, path, error);
    return fd >= 0 && check_origin(home, fd, path, error) ? g_steal_fd(&fd) : -1;
}
