#include "cli/recording.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/pprof/pprof.h"
#include "store/profiles.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

enum { MILLISECONDS_TO_END = 5000 };

void destination_clear(Destination *destination)
{
    g_free(destination->path);
    g_clear_pointer(&destination->store, store_free);
}

bool destination_prepare(Destination *destination, Cli *cli, GError **error)
{
    const char *path = destination->path;
    if (!path) {
        destination->store = store_open(cli->store, error);
        return destination->store;
    }
    if (g_str_equal(path, "-"))
        return !isatty(STDOUT_FILENO) ||
               fail(error, ERROR_USAGE, "a recording is not text; redirect it, or name a file");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_FAILED, "%s is a folder; -o takes the name of a file", path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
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

static bool save_to_file(Cli *cli, const char *path, const Recording *recording, GError **error)
{
    g_autoptr(GBytes) content =
        recording->content ? g_bytes_ref(recording->content) : pprof_encode(recording->profile);
    if (!cli_write(cli, path, content, error))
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
                                       : save_to_file(cli, destination->path, recording, error);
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
