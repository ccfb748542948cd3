#include "trial/trial.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    QUOTED_BYTES = 300,
    MOST_OUTPUT_GIB = 2,
    LAST_LINES = 5,
    LAST_BYTES = 1000,
    SPARE_BYTES = 64 << 10,
};

#define SECONDS_BETWEEN_OUTPUT_CHECKS 0.1

static bool open_nameless(const char *folder, int *fd, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "output-XXXXXX", NULL);
    *fd = mkostemp(path, O_CLOEXEC | O_APPEND);
    if (*fd < 0)
        return fail_errno(error, "cannot create a file in %s", folder);
    unlink(path);
    return true;
}

static bool prepare_process(const void *data)
{
    const TrialCommand *command = data;
    if ((command->stand_in && !stand_in_mount(command->stand_in)) ||
        (command->instance && !instance_folder_enter(command->instance)) ||
        (command->cpus && sched_setaffinity(0, sizeof *command->cpus, command->cpus) < 0))
        return false;
    if (command->write_watch)
        write_watch_install(command->write_watch);
    return true;
}

static GStrv environment_of(const TrialCommand *command)
{
    GStrv envp = command->child.envp ? g_strdupv((GStrv)command->child.envp) : g_get_environ();
    if (command->stand_in)
        envp = stand_in_environment(command->stand_in, envp);
    return command->code_watch ? code_watch_environment(command->code_watch, envp) : envp;
}

static bool start_held(Trial *trial, const TrialCommand *command, GError **error)
{
    AUTO_FD int input = command->input ? open(command->input, O_RDONLY | O_CLOEXEC) : -1;
    if (command->input && input < 0)
        return fail_errno(error, "cannot open %s", command->input);
    g_auto(GStrv) envp = environment_of(command);
    ChildOptions options = command->child;
    options.envp = envp;
    options.program = command->stand_in ? stand_in_program(command->stand_in, &options) : NULL;
    options.input_fd = MAX(input, 0);
    options.output_fd = trial->output;
    options.error_fd = command->joins_output ? trial->output : trial->errors;
    options.hold = true;
    options.prepare = prepare_process;
    options.prepare_data = command;
    trial->child = child_start(&options, error);
    return trial->child && (!command->code_watch ||
                            code_watch_start(command->code_watch, child_pid(trial->child), error));
}

Trial *trial_hold(const TrialCommand *command, GError **error)
{
    g_autoptr(Trial) trial = g_new(Trial, 1);
    *trial = (Trial){text_join_command(command->child.argv), .output = -1, .errors = -1};
    if (!open_nameless(command->folder, &trial->output, error) ||
        !open_nameless(command->folder, &trial->errors, error) ||
        !start_held(trial, command, error))
        return NULL;
    return g_steal_pointer(&trial);
}

void trial_free(Trial *trial)
{
    g_clear_pointer(&trial->child, child_free);
    close_fd(&trial->output);
    close_fd(&trial->errors);
    g_free(trial->command);
    g_free(trial);
}

static off_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : 0;
}

bool trial_poll(Trial *trial, double seconds, const Monitor *monitor)
{
    struct pollfd waits[] = {
        {.fd = child_done_fd(trial->child), .events = POLLIN},
        {.fd = monitor_cancel_fd(monitor), .events = POLLIN},
    };
    if (poll(waits, G_N_ELEMENTS(waits), (int)ceil(seconds * 1000)) > 0)
        return true;
    if (size_of(trial->output) + size_of(trial->errors) > (off_t)MOST_OUTPUT_GIB << 30) {
        trial->flooded = true;
        child_kill(trial->child);
    }
    return trial->flooded;
}

/* Output that a full disk has cut off would make a right candidate wrong, or a wrong one right. */
static bool check_output_had_room(const Trial *trial, GError **error)
{
    if (fallocate(trial->output, FALLOC_FL_KEEP_SIZE, size_of(trial->output), SPARE_BYTES) == 0 ||
        (errno != ENOSPC && errno != EDQUOT))
        return true;
    return fail(error, ERROR_FAILED,
                "the output of %s has filled the scratch folder's disk; set TMPDIR to a larger one",
                trial->command);
}

bool trial_wait(Trial *trial, const Monitor *monitor, GError **error)
{
    while (!trial_poll(trial, SECONDS_BETWEEN_OUTPUT_CHECKS, monitor))
        continue;
    return child_wait(trial->child, monitor, &trial->result, error) &&
           check_output_had_room(trial, error);
}

Trial *trial_run(const TrialCommand *command, const Monitor *monitor, GError **error)
{
    g_autoptr(Trial) trial = trial_hold(command, error);
    if (!trial || !child_release(trial->child, error) || !trial_wait(trial, monitor, error))
        return NULL;
    return g_steal_pointer(&trial);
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

char *trial_last_words(const Trial *trial)
{
    g_autofree char *output = output_tail(trial->output, LAST_BYTES);
    g_autofree char *errors = output_tail(trial->errors, LAST_BYTES);
    g_autofree char *both = g_strjoin("\n", output, errors, NULL);
    g_auto(GStrv) lines = g_regex_split_simple("\\s*[\\r\\n]\\s*", g_strstrip(both), 0, 0);
    guint count = g_strv_length(lines);
    return *both ? g_strjoinv(" | ", lines + count - MIN(count, LAST_LINES)) : g_strdup("nothing");
}
