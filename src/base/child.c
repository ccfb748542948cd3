#include "base/child.h"

#include "base/file.h"
#include "base/supervisor.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct Child {
    char *program;
    char *directory;
    pid_t supervisor;
    pid_t pid;
    int control;
    int launch;
    bool has_result;
    ChildResult result;
};

static void send_order(const Child *child, uint8_t order)
{
    send(child->control, &order, 1, MSG_NOSIGNAL);
}

static bool fail_launch(const Child *child, const LaunchReport *report, GError **error)
{
    errno = report->error_number;
    switch (report->step) {
    case LAUNCH_PREPARE:
        return fail_errno(error, "cannot set up the process for %s", child->program);
    case LAUNCH_LIMITS:
        return fail_errno(error, "cannot set the CPU, priority or memory of %s", child->program);
    case LAUNCH_USER:
        return fail_errno(error, "cannot change user to run %s", child->program);
    case LAUNCH_DIRECTORY:
        return fail_errno(error, "cannot run %s in %s", child->program, child->directory);
    default:
        return fail_errno(error, "cannot run %s", child->program);
    }
}

static bool open_channel(int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

static bool fork_supervisor(Child *child, const ChildOptions *options)
{
    AUTO_FD int control = -1;
    AUTO_FD int launch = -1;
    if (!open_channel(&child->control, &control) || !open_channel(&child->launch, &launch))
        return false;
    child->supervisor = fork();
    if (child->supervisor == 0) {
        close(child->control);
        close(child->launch);
        supervise(options, control, launch);
    }
    return child->supervisor > 0;
}

Child *child_start(const ChildOptions *options, GError **error)
{
    g_autoptr(Child) child = g_new0(Child, 1);
    child->program = g_strdup(options->argv[0]);
    child->directory = g_strdup(options->directory);
    child->control = child->launch = -1;

    LaunchReport report = {.step = LAUNCH_FORK, .error_number = ECHILD};
    if (fork_supervisor(child, options))
        TEMP_FAILURE_RETRY(recv(child->launch, &report, sizeof report, 0));
    else
        report.error_number = errno;
    if (report.step != LAUNCH_READY) {
        fail_launch(child, &report, error);
        return NULL;
    }
    child->pid = report.pid;
    if (!options->hold && !child_release(child, error))
        return NULL;
    return g_steal_pointer(&child);
}

void child_free(Child *child)
{
    /* Unlike close(), this also reaches the supervisor while another held child has a copy. */
    if (child->control >= 0)
        shutdown(child->control, SHUT_WR);
    if (child->supervisor > 0)
        TEMP_FAILURE_RETRY(waitpid(child->supervisor, NULL, 0));
    close_fd(&child->control);
    close_fd(&child->launch);
    g_free(child->program);
    g_free(child->directory);
    g_free(child);
}

pid_t child_pid(const Child *child)
{
    return child->pid;
}

pid_t child_supervisor_pid(const Child *child)
{
    return child->supervisor;
}

bool child_release(Child *child, GError **error)
{
    send_order(child, ORDER_RELEASE);
    LaunchReport report;
    /* A successful exec closes the socket. */
    if (TEMP_FAILURE_RETRY(recv(child->launch, &report, sizeof report, 0)) > 0)
        return fail_launch(child, &report, error);
    return true;
}

int child_done_fd(const Child *child)
{
    return child->control;
}

void child_signal(Child *child, int signal_number)
{
    send_order(child, (uint8_t)signal_number);
}

void child_kill(Child *child)
{
    send_order(child, ORDER_KILL);
}

void child_stop(Child *child)
{
    send_order(child, ORDER_STOP);
}

bool child_wait(Child *child, const Monitor *monitor, ChildResult *result, GError **error)
{
    if (child->has_result) {
        *result = child->result;
        return true;
    }
    struct pollfd waits[] = {
        {.fd = child->control, .events = POLLIN},
        {.fd = monitor_cancel_fd(monitor), .events = POLLIN},
    };
    TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1));
    if (!monitor_keep_going(monitor, error))
        return false;
    ssize_t got = recv(child->control, result, sizeof *result, 0);
    /* An order that came too late to be read shows as one reset, ahead of the result. */
    if (got < 0 && errno == ECONNRESET)
        got = recv(child->control, result, sizeof *result, 0);
    if (got != sizeof *result)
        return fail(error, ERROR_FAILED, "the supervisor of %s was killed", child->program);
    child->result = *result;
    child->has_result = true;
    return true;
}

bool child_run(const ChildOptions *options, const Monitor *monitor, ChildResult *result,
               GError **error)
{
    g_autoptr(Child) child = child_start(options, error);
    return child && child_wait(child, monitor, result, error);
}

GBytes *child_capture(const ChildOptions *options, const Monitor *monitor, ChildResult *result,
                      GError **error)
{
    AUTO_FD int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0) {
        set_error_from_errno(error, "cannot keep the output of %s: memfd_create", options->argv[0]);
        return NULL;
    }
    ChildOptions captured = *options;
    captured.output_fd = output;
    captured.error_fd = options->error_fd ? options->error_fd : output;
    if (!child_run(&captured, monitor, result, error))
        return NULL;
    return file_map_fd(output, options->argv[0], error);
}

/* A held child does all of the set-up and, as it is never released, runs nothing. */
bool child_can_prepare(bool (*prepare)(const void *data), const void *data)
{
    ChildOptions options = {
        .argv = (char *[]){"true", NULL},
        .hold = true,
        .prepare = prepare,
        .prepare_data = data,
    };
    g_autoptr(Child) child = child_start(&options, NULL);
    return child != NULL;
}

bool child_succeeded(const ChildResult *result)
{
    return !result->timed_out && child_exit_code(result) == 0;
}

int child_exit_code(const ChildResult *result)
{
    return WIFSIGNALED(result->status) ? 128 + WTERMSIG(result->status)
                                       : WEXITSTATUS(result->status);
}

char *child_describe(const ChildResult *result)
{
    if (result->timed_out)
        return g_strdup("ran out of time");
    if (!WIFSIGNALED(result->status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(result->status));
    const char *name = sigabbrev_np(WTERMSIG(result->status));
    return name ? g_strdup_printf("was killed by SIG%s", name)
                : g_strdup_printf("was killed by signal %d", WTERMSIG(result->status));
}
