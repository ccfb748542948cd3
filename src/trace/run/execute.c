#include "trace/run/execute.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "formats/uftrace/info.h"
#include "formats/uftrace/reader.h"
#include "trace/run/machine.h"
#include "trace/run/run_segments.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>

enum { MAX_QUOTED_BYTES = 300 };

typedef struct {
    const Execution *execution;
    const Monitor *monitor;
    const Scratch *scratch;
    TraceRun *run;
} RunInProgress;

static void G_GNUC_PRINTF(2, 3) set_failure(TraceRun *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    run->failure = trace_run_keep(run, text);
}

/* Runs the words and returns all that they printed. */
static GBytes *run_command(const RunInProgress *current, char *const *argv, ChildResult *result,
                           double *probe_seconds, GError **error)
{
    const Execution *execution = current->execution;
    g_autofree char *path = scratch_path(current->scratch, "output");
    AUTO_FD int output = open(path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (output < 0) {
        set_error_from_errno(error, "cannot create %s", path);
        return NULL;
    }
    /* A program built with -pg would leave gmon.out in the user's folder. */
    g_autofree char *gmon = scratch_path(current->scratch, "gmon");
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "GMON_OUT_PREFIX", gmon, FALSE);
    ChildOptions options = {
        .argv = argv,
        .envp = environment,
        .directory = execution->directory,
        .output_fd = output,
        .error_fd = output,
        .time_limit = execution->time_limit,
        .pin = execution->core >= 0,
        .cpu = MAX(execution->core, 0),
    };
    double probe_before = machine_probe_seconds(execution->core);
    g_autoptr(GArray) ticks = machine_cpu_ticks();
    if (!child_run(&options, current->monitor, result, error))
        return NULL;
    if (!execution->traced || argv != execution->plain)
        machine_cpu_percent(ticks, current->run->cpu_percent);
    *probe_seconds = (probe_before + machine_probe_seconds(execution->core)) / 2;
    if (execution->output_fd)
        file_copy_fd(output, execution->output_fd, "standard error", NULL);
    return file_map_fd(output, path, error);
}

static char *find_failure_line(const GRegex *pattern, GBytes *output)
{
    size_t size;
    const char *text = g_bytes_get_data(output, &size);
    for (size_t start = 0, length; pattern && start < size; start += length + 1) {
        const char *end = memchr(text + start, '\n', size - start);
        length = (end ? (size_t)(end - text) : size) - start;
        if (g_regex_match_full(pattern, text + start, (gssize)length, 0, 0, NULL, NULL))
            return g_strndup(text + start, MIN(length, MAX_QUOTED_BYTES));
    }
    return NULL;
}

static void judge(const RunInProgress *current, const char *mode, const ChildResult *result,
                  GBytes *output)
{
    g_autofree char *line = find_failure_line(current->execution->failure_pattern, output);
    g_autofree char *ending = child_describe(result);
    if (!child_succeeded(result))
        set_failure(current->run, "the %s run %s", mode, ending);
    else if (line)
        set_failure(current->run, "the %s run printed '%s'", mode, line);
}

static bool run_plain(const RunInProgress *current, GError **error)
{
    if (!current->execution->plain || current->run->failure)
        return true;
    ChildResult result;
    g_autoptr(GBytes) output = run_command(current, current->execution->plain, &result,
                                           &current->run->probe_seconds, error);
    if (!output)
        return false;
    current->run->plain_seconds = result.wall_seconds;
    judge(current, "plain", &result, output);
    return true;
}

/* A uftrace that is killed leaves its buffers in shared memory, named after the trace's sessions.
 */
static void remove_buffers(const char *data)
{
    g_autoptr(GDir) files = g_dir_open(data, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        if (!g_regex_match_simple("^sid-[0-9a-f]{16}\\.map$", name, G_REGEX_RAW, 0))
            continue;
        g_autofree char *pattern =
            g_strdup_printf("/dev/shm/uftrace-%.16s-*", name + strlen("sid-"));
        glob_t found = {0};
        glob(pattern, GLOB_NOSORT, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            unlink(found.gl_pathv[i]);
        globfree(&found);
    }
}

static void keep_functions(TraceRun *run, const Profile *profile, const char *program)
{
    g_autoptr(GArray) functions = profile_calls(profile);
    size_t kept = 0;
    for (size_t i = 0; i < functions->len; i++) {
        CallFigures function = g_array_index(functions, CallFigures, i);
        if (g_str_equal(function.binary, CALLS_SCHEDULER))
            continue;
        g_autofree char *library = g_path_get_basename(function.binary);
        bool is_in_program = g_strcmp0(function.binary, program) == 0;
        function.binary = is_in_program ? NULL : trace_run_keep(run, library);
        g_array_index(functions, CallFigures, kept++) = function;
    }
    g_array_set_size(functions, kept);
    trace_run_set_functions(run, functions);
}

static bool read_trace(const RunInProgress *current, const char *data, const char *program,
                       GError **error)
{
    TraceRun *run = current->run;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_autoptr(Profile) profile = uftrace_read_with_segments(data, segments, &cause);
    if (!profile) {
        set_failure(run, "the trace cannot be read: %s", cause->message);
        return monitor_keep_going(current->monitor, error);
    }
    run->trace_bytes = uftrace_record_bytes(data);
    run->span_seconds = (double)profile->duration_ns / NS_PER_SECOND;
    keep_functions(run, profile, program);
    trace_run_set_segments(run, segments);
    if (profile->lost_samples > 0)
        set_failure(run, "uftrace lost %" PRIu64 " records; give it a larger --buffer",
                    profile->lost_samples);
    else if (run->functions->len == 0 && !run->selection)
        set_failure(run, "uftrace recorded no calls; check its filters");
    return true;
}

static GStrv uftrace_command(const Execution *execution, const char *data)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "uftrace", "record", "--no-pager", NULL);
    g_strv_builder_addv(words, (const char **)execution->uftrace_flags);
    g_strv_builder_add_many(words, "--data", data, "--", NULL);
    g_strv_builder_addv(words, (const char **)execution->traced);
    return g_strv_builder_end(words);
}

static char *first_words(GBytes *output)
{
    size_t size;
    const char *text = g_bytes_get_data(output, &size);
    char *words = g_strndup(size ? text : "", MIN(size, MAX_QUOTED_BYTES));
    return g_strstrip(g_strdelimit(words, "\n\t", ' '));
}

static bool run_traced(const RunInProgress *current, GError **error)
{
    if (!current->execution->traced || current->run->failure)
        return true;
    g_autofree char *relative = scratch_path(current->scratch, "uftrace.data");
    g_autofree char *data = g_canonicalize_filename(relative, NULL);
    g_auto(GStrv) argv = uftrace_command(current->execution, data);
    ChildResult result;
    g_autoptr(GBytes) output =
        run_command(current, argv, &result, &current->run->traced_probe_seconds, error);
    remove_buffers(data);
    if (!output)
        return false;
    current->run->traced_seconds = result.wall_seconds;

    /* uftrace has exit statuses of its own; the program's is in the trace. */
    g_autoptr(UftraceInfo) info = uftrace_info_read(data, NULL);
    const char *status = info ? uftrace_info_value(info, "exit_status") : NULL;
    int program_status = status ? (int)g_ascii_strtoll(status, NULL, 10) : 0;
    if (!result.timed_out && program_status == 0 && (!status || !child_succeeded(&result))) {
        g_autofree char *words = first_words(output);
        set_failure(current->run, "uftrace failed: %s", words);
        return true;
    }
    result.status = program_status;
    judge(current, "traced", &result, output);
    return current->run->failure ||
           read_trace(current, data, uftrace_info_value(info, "exename"), error);
}

bool trace_execute(const Execution *execution, const Monitor *monitor, TraceRun *run,
                   GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(NULL, error);
    if (!scratch)
        return false;
    RunInProgress current = {execution, monitor, scratch, run};
    run->core = execution->core;
    if (execution->is_traced_first)
        return run_traced(&current, error) && run_plain(&current, error);
    return run_plain(&current, error) && run_traced(&current, error);
}
