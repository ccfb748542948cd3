#include "trial/trial.h"

#include "base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    QUOTED_BYTES = 300,
    MOST_OUTPUT_GIB = 2,
    OUTPUT_CHECK_MILLISECONDS = 100,
    SPARE_BYTES = 64 << 10,
};

static bool open_nameless(const char *folder, int *fd, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "output-XXXXXX", NULL);
    *fd = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (*fd < 0)
        return fail_errno(error, "cannot create a file in %s", folder);
    unlink(path);
    return true;
}

Trial *trial_new(const TrialCommand *command, StandIn *stand_in, GError **error)
{
    g_autoptr(Trial) trial = g_new0(Trial, 1);
    trial->input = trial->output = trial->errors = -1;
    if (!open_nameless(command->folder, &trial->output, error) ||
        !open_nameless(command->folder, &trial->errors, error))
        return NULL;
    if (command->input && (trial->input = open(command->input, O_RDONLY | O_CLOEXEC)) < 0) {
        set_error_from_errno(error, "cannot open %s", command->input);
        return NULL;
    }
    trial->options = command->child;
    trial->options.input_fd = MAX(trial->input, 0);
    trial->options.output_fd = trial->output;
    trial->options.error_fd = trial->errors;
    trial->stand_in = stand_in;
    if (stand_in)
        stand_in_apply(stand_in, &trial->options);
    return g_steal_pointer(&trial);
}

void trial_free(Trial *trial)
{
    g_clear_pointer(&trial->child, child_free);
    close_fd(&trial->input);
    close_fd(&trial->output);
    close_fd(&trial->errors);
    g_free(trial);
}

bool trial_hold(Trial *trial, GError **error)
{
    trial->options.hold = true;
    trial->child = child_start(&trial->options, error);
    return trial->child != NULL;
}

static off_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : 0;
}

/* Returns when the command has ended or been killed, or the job is cancelled. */
static void watch_output(Trial *trial, const Monitor *monitor)
{
    struct pollfd waits[] = {
        {.fd = child_done_fd(trial->child), .events = POLLIN},
        {.fd = monitor_cancel_fd(monitor), .events = POLLIN},
    };
    while (TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), OUTPUT_CHECK_MILLISECONDS)) == 0) {
        if (size_of(trial->output) + size_of(trial->errors) > (off_t)MOST_OUTPUT_GIB << 30) {
            trial->flooded = true;
            child_kill(trial->child);
            return;
        }
    }
}

/* Output that a full disk has cut off would make a right candidate wrong, or a wrong one right. */
static bool check_output_had_room(const Trial *trial, GError **error)
{
    if (fallocate(trial->output, FALLOC_FL_KEEP_SIZE, size_of(trial->output), SPARE_BYTES) == 0 ||
        (errno != ENOSPC && errno != EDQUOT))
        return true;
    return fail(error, ERROR_FAILED,
                "the output of %s has filled the scratch folder's disk; set TMPDIR to a larger one",
                trial->options.argv[0]);
}

bool trial_wait(Trial *trial, const Monitor *monitor, GError **error)
{
    watch_output(trial, monitor);
    if (!child_wait(trial->child, monitor, &trial->result, error) ||
        !check_output_had_room(trial, error))
        return false;
    trial->opened = trial->stand_in && stand_in_was_opened(trial->stand_in);
    return true;
}

Trial *trial_run(const TrialCommand *command, StandIn *stand_in, const Monitor *monitor,
                 GError **error)
{
    g_autoptr(Trial) trial = trial_new(command, stand_in, error);
    if (!trial || !trial_hold(trial, error) || !child_release(trial->child, error) ||
        !trial_wait(trial, monitor, error))
        return NULL;
    return g_steal_pointer(&trial);
}

char *trial_output_hash(const Trial *trial, GError **error)
{
    return file_hash_fd(trial->output, "the workload's output", error);
}

char *output_tail(int fd, size_t most_bytes)
{
    off_t size = size_of(fd);
    size_t wanted = MIN((size_t)size, most_bytes);
    g_autofree char *bytes = g_malloc(wanted + 1);
    ssize_t got = pread(fd, bytes, wanted, size - (off_t)wanted);
    return g_utf8_make_valid(bytes, MAX(got, 0));
}

bool trial_was_cut_short(const Trial *trial)
{
    return trial->result.timed_out || WIFSIGNALED(trial->result.status);
}

char *trial_describe(const Trial *trial)
{
    if (trial->flooded)
        return g_strdup_printf("printed more than %d GiB", MOST_OUTPUT_GIB);
    g_autofree char *ending = child_describe(&trial->result);
    g_autofree char *errors = g_strchomp(output_tail(trial->errors, QUOTED_BYTES));
    const char *line_break = strrchr(errors, '\n');
    if (!*errors)
        return g_steal_pointer(&ending);
    return g_strdup_printf("%s (%s)", ending, line_break ? line_break + 1 : errors);
}
