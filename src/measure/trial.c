#include "measure/trial.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>

enum { QUOTED_BYTES = 300 };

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

bool trial_wait(Trial *trial, const Monitor *monitor, GError **error)
{
    if (!child_wait(trial->child, monitor, &trial->result, error))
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
    off_t size = lseek(fd, 0, SEEK_END);
    size_t wanted = MIN((size_t)MAX(size, 0), most_bytes);
    g_autofree char *bytes = g_malloc(wanted + 1);
    ssize_t got = pread(fd, bytes, wanted, size - (off_t)wanted);
    return g_utf8_make_valid(bytes, MAX(got, 0));
}

char *trial_describe(const Trial *trial)
{
    g_autofree char *ending = child_describe(&trial->result);
    g_autofree char *errors = g_strchomp(output_tail(trial->errors, QUOTED_BYTES));
    const char *line_break = strrchr(errors, '\n');
    if (!*errors)
        return g_steal_pointer(&ending);
    return g_strdup_printf("%s (%s)", ending, line_break ? line_break + 1 : errors);
}
