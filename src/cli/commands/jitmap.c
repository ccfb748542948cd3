#include "cli/cli.h"
#include "cli/overwrite.h"
#include "cli/quantities.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/jit/runtime.h"
#include "symbols/jit/static_map.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { MILLISECONDS_BETWEEN_LOOKS = 250, MAP_MODE = 0644 };

typedef struct {
    Cli *cli;
    GStrv logs;
    pid_t pid; /* once checked, 0 for none */
    char *output;
    gboolean follow;
    gboolean quiet;

    const char *log; /* the one being read */
    int fd;
    JitCode *code;
    size_t written; /* pieces */
    size_t overwritten;
} Job;

static void job_clear(Job *job)
{
    g_strfreev(job->logs);
    g_free(job->output);
    close_fd(&job->fd);
    jit_code_free(job->code);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool parse_words(Job *job, GError **error)
{
    const GOptionEntry entries[] = {
        {"log", 'l', 0, G_OPTION_ARG_FILENAME_ARRAY, &job->logs,
         "The log, or - for standard input; for a forked process, give its parent's first", "LOG"},
        {"pid", 'p', 0, G_OPTION_ARG_INT, &job->pid, "The process that wrote it", "PID"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &job->output,
         "Write this file instead of /tmp/perf-PID.map; - only prints", "FILE"},
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &job->follow,
         "Keep the map up to date until the process ends", NULL},
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &job->quiet, "Do not print the lines", NULL},
        {0},
    };
    return cli_parse(job->cli, error, entries, NULL);
}

static bool check_request(Job *job, GError **error)
{
    if (!job->logs || (job->pid < 0 && !job->output))
        return fail(error, ERROR_USAGE, "give the log with -l, and its process's id with -p");
    if (!cli_check_range("--pid", job->pid, 1, INT_MAX, error))
        return false;
    job->pid = MAX(job->pid, 0);
    if (!job->output)
        job->output = g_strdup_printf("/tmp/perf-%d.map", job->pid);
    return true;
}

static bool open_log(Job *job, const char *pattern, GError **error)
{
    job->log = pattern;
    close_fd(&job->fd);
    /* The name may be given as it is in PYPYLOG. */
    g_autoptr(GString) path = g_string_new(pattern);
    g_autofree char *pid = g_strdup_printf("%d", job->pid);
    if (job->pid && !g_file_test(pattern, G_FILE_TEST_EXISTS))
        g_string_replace(path, "%d", pid, 1);
    job->fd = g_str_equal(pattern, "-") ? dup(STDIN_FILENO) : open(path->str, O_RDONLY | O_CLOEXEC);
    if (job->fd < 0)
        return fail_errno(error, "cannot open %s", path->str);
    /* A symlink in the map's place is replaced, and what it leads to stays. */
    const OverwriteRule rule = {.inputs = (const char *[]){path->str, NULL}};
    if (!g_file_test(job->output, G_FILE_TEST_IS_SYMLINK) &&
        !cli_check_overwrite(job->cli, job->output, &rule, error))
        return false;
    return jit_code_start_following(job->code, &(JitFile){JIT_PYPY_LOG, job->fd}, error);
}

static bool read_on(Job *job, bool is_over, GError **error)
{
    if (jit_code_follow(job->code, is_over, error))
        return true;
    g_prefix_error(error, "%s: ", job->log);
    return false;
}

static bool write_to_file(const GString *text, void *data, GError **error)
{
    const AtomicFile *file = data;
    return file_write_all(file->fd, text->str, text->len, file->path, error);
}

static bool print(const GString *text, void *data, GError **error G_GNUC_UNUSED)
{
    cli_print(data, "%s", text->str);
    return true;
}

/* The map is replaced whole, so a symlink in its place is replaced too, and never followed. */
static bool write_map(Job *job, GError **error)
{
    if (jit_code_count(job->code) == job->written)
        return true;
    if (!g_str_equal(job->output, "-")) {
        struct stat status;
        if (lstat(job->output, &status) == 0 && !S_ISREG(status.st_mode) &&
            !S_ISLNK(status.st_mode))
            return fail(error, ERROR_USAGE, "%s is not a regular file; -o - only prints the map",
                        job->output);
        g_autoptr(AtomicFile) file = atomic_file_open(job->output, MAP_MODE, error);
        if (!file ||
            !jit_write_static_map(job->code, 0, write_to_file, file, &job->overwritten, error) ||
            !atomic_file_commit(file, error))
            return false;
    }
    if (!job->quiet)
        jit_write_static_map(job->code, job->written, print, job->cli, &job->overwritten, NULL);
    fflush(stdout);
    job->written = jit_code_count(job->code);
    return true;
}

static bool follow(Job *job, GError **error)
{
    cli_catch_interrupts(job->cli);
    struct stat status;
    bool is_pipe = fstat(job->fd, &status) == 0 && S_ISFIFO(status.st_mode);
    if (is_pipe)
        fcntl(job->fd, F_SETFL, fcntl(job->fd, F_GETFL) | O_NONBLOCK);
    /* Only a pipe's hang-up is asked for. A descriptor of the process is readable once it ends. */
    AUTO_FD int process = job->pid ? (int)syscall(SYS_pidfd_open, job->pid, 0) : -1;
    if (process < 0 && job->pid && errno == ESRCH)
        return true;
    struct pollfd ends[] = {
        {job->cli->monitor.cancel_fd, POLLIN}, {process, POLLIN}, {is_pipe ? job->fd : -1}};
    do {
        if (!read_on(job, false, error) || !write_map(job, error))
            return false;
    } while (poll(ends, G_N_ELEMENTS(ends), MILLISECONDS_BETWEEN_LOOKS) <= 0);
    return true;
}

static bool convert(Job *job, GError **error)
{
    for (char **log = job->logs; *log; log++) {
        if (!open_log(job, *log, error) || (job->follow && !log[1] && !follow(job, error)) ||
            !read_on(job, true, error))
            return false;
    }
    if (jit_code_count(job->code) == 0)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s holds no addresses of JIT code; run PyPy with " PYPY_VARIABLE
                    "=" PYPY_CATEGORIES ":FILE.%%d, for long enough that it compiles a loop",
                    job->log);
    if (!write_map(job, error))
        return false;
    if (job->overwritten > 0)
        monitor_warn(&job->cli->monitor,
                     "PyPy reused the addresses of %zu of %zu traces, so the map is ambiguous: it "
                     "names the newest code at each address; `perfsmith record` names each sample "
                     "by its time",
                     job->overwritten, job->written);
    return true;
}

static int run(Cli *cli, GError **error)
{
    g_auto(Job) job = {cli, .pid = -1, .fd = -1, .code = jit_code_new(NULL, NULL)};
    if (!parse_words(&job, error))
        return CLI_ERROR;
    bool is_done = check_request(&job, error) && convert(&job, error);
    return is_done ? EXIT_DONE : CLI_ERROR;
}

static const Command jitmap_command = {
    .name = "jitmap",
    .usage = "-l LOG -p PID",
    .summary = "Turn a PyPy log into a symbol map that perf reads",
    .description = "PyPy writes the log when it runs with\n  " PYPY_VARIABLE "=" PYPY_CATEGORIES
                   ":FILE.%d\nwhere %d becomes its process id.",
    .run = run,
};
REGISTER_COMMAND(jitmap_command);
