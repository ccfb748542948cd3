#include "cli/recording.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/overwrite.h"
#include "cli/pid_pattern.h"
#include "formats/format.h"
#include "formats/pprof/pprof.h"
#include "store/profiles.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>

enum { MILLISECONDS_TO_END = 5000, LOCK_RETRY_MS = 10, LOCK_TRIES = 200 };

void destination_clear(Destination *destination)
{
    g_free(destination->path);
    g_clear_pointer(&destination->store, store_free);
}

/* Folded stacks do not count, since any list of words and numbers reads as such. */
static bool is_recording(const char *path)
{
    g_autoptr(Profile) profile = format_read_path(path, (Source){.ignores_ids = true}, NULL);
    return profile && g_strcmp0(profile_fact(profile, "format"), "folded") != 0;
}

bool destination_prepare(Destination *destination, Cli *cli, GError **error)
{
    if (!destination->path) {
        destination->store = store_open(cli->store, error);
        return destination->store;
    }
    g_autofree char *pattern = destination->path;
    destination->path = pid_pattern_fill(pattern);
    const char *path = destination->path;
    if (g_str_equal(path, "-"))
        return !isatty(STDOUT_FILENO) ||
               fail(error, ERROR_USAGE, "a recording is not text; redirect it, or name a file");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_FAILED, "%s is a folder; -o takes the name of a file", path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    const OverwriteRule rule = {.is_earlier_result = is_recording, .result = "a recording"};
    if (!cli_check_overwrite(cli, path, &rule, error))
        return false;
    stat(path, &destination->earlier);
    g_autoptr(AtomicFile) trial = atomic_file_open(path, 0600, error);
    return trial;
}

static void print_viewer(Cli *cli, const Recording *recording, const char *input, bool is_stored)
{
    g_autofree char *store = is_stored && cli->store ? store_printable_location(cli->store) : NULL;
    char *words[] = {(char *)input, store ? "--store" : NULL, store, NULL};
    g_autofree char *arguments = text_join_command(words);
    g_autofree char *printable = text_printable(arguments);
    cli_print(cli, "perfsmith %s %s\n", recording->viewer, printable);
}

/* Takes the name for this recorder alone, which holds across the hosts of a shared folder too. */
static bool claim(const char *path)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0;
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           before->st_mtim.tv_sec == now->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* "run.json" becomes "run.PID.json". */
static char *name_beside(const char *path, unsigned attempt)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *extension = strrchr(name + 1, '.') ? strrchr(name + 1, '.') : strchr(name, '\0');
    g_autofree char *stem = g_strndup(path, extension - path);
    return attempt == 0 ? g_strdup_printf("%s.%d%s", stem, getpid(), extension)
                        : g_strdup_printf("%s.%d%u%s", stem, getpid(), attempt, extension);
}

/* The path, unless another recorder or the command itself has written there meanwhile. */
static char *choose_path(const Destination *destination, bool *is_claimed)
{
    const char *wanted = destination->path;
    *is_claimed = claim(wanted);
    struct stat now;
    if (*is_claimed || stat(wanted, &now) < 0 || !S_ISREG(now.st_mode) ||
        is_unchanged(&destination->earlier, &now))
        return g_strdup(wanted);
    /* Nothing is to be made beside a link such as /dev/stdout. */
    g_autofree char *real =
        g_file_test(wanted, G_FILE_TEST_IS_SYMLINK) ? realpath(wanted, NULL) : NULL;
    for (unsigned attempt = 0;; attempt++) {
        g_autofree char *path = name_beside(real ? real : wanted, attempt);
        *is_claimed = claim(path);
        if (*is_claimed || errno != EEXIST)
            return g_steal_pointer(&path);
    }
}

/* Recorders that end together take turns; where the folder cannot be locked they do without. */
static int lock_folder_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    return fd;
}

/* Returns the path that it was written to. */
static char *write_file(Cli *cli, const Destination *destination, GBytes *content, GError **error)
{
    const char *wanted = destination->path;
    if (g_str_equal(wanted, "-"))
        return cli_write(cli, wanted, content, error) ? g_strdup(wanted) : NULL;
    G_GNUC_UNUSED AUTO_FD int lock = lock_folder_of(wanted);
    bool is_claimed;
    g_autofree char *path = choose_path(destination, &is_claimed);
    if (!cli_write(cli, path, content, error)) {
        if (is_claimed)
            unlink(path);
        return NULL;
    }
    if (!g_str_equal(path, wanted))
        monitor_warn(&cli->monitor,
                     "something else has written %s meanwhile, so this recording is in %s; %%p in "
                     "the name gives each recorder its own file",
                     wanted, path);
    return g_steal_pointer(&path);
}

static bool save_to_file(Cli *cli, const Destination *destination, const Recording *recording,
                         GError **error)
{
    g_autoptr(GBytes) content =
        recording->content ? g_bytes_ref(recording->content) : pprof_encode(recording->profile);
    g_autofree char *path = write_file(cli, destination, content, error);
    if (!path)
        return false;
    g_autofree char *input = g_strconcat(path[0] == '-' ? "./" : "", path, NULL);
    if (!g_str_equal(path, "-"))
        print_viewer(cli, recording, input, false);
    return true;
}

static bool save_to_store(Cli *cli, Store *store, const Recording *recording, GError **error)
{
    symbolizer_capture_code(recording->symbolizer, recording->profile);
    ProfileOrigin origin = {.kind = PROFILE_RECORDING, .name = recording->name};
    int64_t id = store_add_profile(store, recording->profile, &origin, NULL, error);
    if (id < 0)
        return false;
    g_autofree char *input = g_strdup_printf("store:%" PRId64, id);
    print_viewer(cli, recording, input, true);
    return true;
}

/* A recording may not be repeatable. */
static void rescue(Cli *cli, const Profile *profile)
{
    g_autofree char *path = NULL;
    AUTO_FD int fd = g_file_open_tmp("perfsmith-XXXXXX.pprof", &path, NULL);
    g_autoptr(GBytes) content = pprof_encode(profile);
    if (fd >= 0 && cli_write(cli, path, content, NULL))
        monitor_warn(&cli->monitor, "the recording is in %s instead", path);
    else if (fd >= 0)
        unlink(path);
}

bool destination_save(const Destination *destination, Cli *cli, const Recording *recording,
                      GError **error)
{
    bool is_saved = destination->store ? save_to_store(cli, destination->store, recording, error)
                                       : save_to_file(cli, destination, recording, error);
    if (!is_saved)
        rescue(cli, recording->profile);
    return is_saved;
}

ChildOptions recording_command(const Cli *cli)
{
    return (ChildOptions){
        .argv = cli->workload,
        .output_fd = STDERR_FILENO,
        .error_fd = STDERR_FILENO,
        .foreground = true,
        .independent = true,
    };
}

Symbolizer *recording_begin(Cli *cli, Monitor *uninterrupted)
{
    cli_catch_interrupts(cli);
    *uninterrupted = cli->monitor;
    uninterrupted->cancel_fd = -1;
    return symbolizer_new(&(SymbolizerOptions){.monitor = uninterrupted});
}

/* Asks the command to end, and makes it if it does not. */
static void end_command(Child *child, int signal_number)
{
    /* The terminal has sent its Ctrl-C to the command too. */
    bool has_signal = signal_number == SIGINT && tcgetpgrp(STDERR_FILENO) == getpgrp();
    if (!has_signal)
        child_signal(child, signal_number);
    struct pollfd done = {.fd = child_done_fd(child), .events = POLLIN};
    if (poll(&done, 1, MILLISECONDS_TO_END) <= 0)
        child_kill(child);
}

int recording_finish_command(Child *child, RecorderStop stop, GError **error)
{
    if (!child)
        return EXIT_DONE;
    if (stop != RECORDER_TARGET_ENDED)
        end_command(child, stop == RECORDER_CANCELLED ? cli_pending_interrupt() : SIGTERM);
    ChildResult result;
    if (!child_wait(child, NULL, &result, error))
        return CLI_ERROR;
    return stop == RECORDER_TIME_UP ? EXIT_DONE : child_exit_code(&result);
}
