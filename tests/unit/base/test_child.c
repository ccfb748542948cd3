#include "support/test.h"

#include "base/child.h"
#include "base/cleanup.h"
#include "base/cursor.h"

#include <signal.h>
#include <sys/eventfd.h>

static char *run_script(const char *script, ChildOptions options, ChildResult *result)
{
    options.argv = (char *[]){"sh", "-c", (char *)script, NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) output = child_capture(&options, NULL, result, &error);
    g_assert_no_error(error);
    Cursor text = cursor_over(g_bytes_get_data(output, NULL), g_bytes_get_size(output));
    return g_strndup((const char *)text.data, text.size);
}

TEST(gives_output_and_status)
{
    ChildResult result;
    g_autofree char *output =
        run_script("pwd; echo b >&2; exit 7", (ChildOptions){.directory = "/usr"}, &result);
    g_assert_cmpstr(output, ==, "/usr\nb\n");
    g_assert_cmpint(child_exit_code(&result), ==, 7);
}

TEST(names_a_fatal_signal)
{
    ChildResult result;
    g_free(run_script("kill -TERM $$", (ChildOptions){0}, &result));
    g_autofree char *description = child_describe(&result);
    g_assert_cmpstr(description, ==, "was killed by SIGTERM");
}

TEST(names_a_missing_program)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(child_start(&(ChildOptions){.argv = (char *[]){"/no/such", NULL}}, &error));
    assert_failure(error, ERROR_NOT_FOUND, "cannot run /no/such");
}

TEST(time_limit_ends_a_daemon_too)
{
    ChildResult result;
    g_autofree char *output = run_script("(setsid sleep 600 & echo $!); sleep 600",
                                         (ChildOptions){.time_limit = 1}, &result);
    g_assert_true(result.timed_out);
    pid_t daemon = (pid_t)g_ascii_strtoll(output, NULL, 10);
    g_assert_cmpint(daemon, >, 0);
    g_assert_cmpint(kill(daemon, 0), ==, -1);
}

TEST(independent_command_keeps_its_children)
{
    ChildResult result;
    g_autofree char *output =
        run_script("sleep 600 & echo $!", (ChildOptions){.independent = true}, &result);
    pid_t left = (pid_t)g_ascii_strtoll(output, NULL, 10);
    g_assert_cmpint(left, >, 0);
    g_assert_cmpint(kill(left, SIGKILL), ==, 0);
}

TEST(cancelling_ends_the_command)
{
    AUTO_FD int cancel = eventfd(1, EFD_CLOEXEC);
    g_autoptr(GError) error = NULL;
    Child *child = child_start(&(ChildOptions){.argv = (char *[]){"sleep", "600", NULL}}, &error);
    pid_t pid = child_pid(child);
    ChildResult result;
    g_assert_false(child_wait(child, &(Monitor){.cancel_fd = cancel}, &result, &error));
    assert_failure(error, ERROR_CANCELLED, "interrupted");
    child_free(child);
    g_assert_cmpint(kill(pid, 0), ==, -1);
}

TEST(a_daemon_lasts_beyond_its_starter_and_is_stopped_cleanly)
{
    int ends[2];
    g_assert_cmpint(pipe(ends), ==, 0);
    AUTO_FD int said = ends[0];
    AUTO_FD int output = ends[1];
    char script[] = "(trap 'exit 7' TERM; while kill -0 $$; do sleep 0.01; done; echo; "
                    "while :; do sleep 0.01; done) &";
    ChildOptions options = {.argv = (char *[]){"sh", "-c", script, NULL},
                            .output_fd = output,
                            .may_daemonize = true,
                            .stop_seconds = 60};
    g_autoptr(Child) child = child_start(&options, NULL);
    close_fd(&output);
    char line;
    g_assert_cmpint(read(said, &line, 1), ==, 1);
    child_stop(child);
    ChildResult result;
    g_assert_true(child_wait(child, NULL, &result, NULL));
    g_assert_cmpint(child_exit_code(&result), ==, 7);
}
