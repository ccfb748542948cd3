#include "cli/cli.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/pprof/pprof.h"
#include "record/branches/statistics.h"
#include "record/recorder.h"
#include "store/profiles.h"
#include "symbols/jit/runtime.h"
#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

enum {
    EXIT_RECORDER_FAILED = 125,
    MILLISECONDS_TO_END = 5000,
    COMMAND_OVERHEAD_PERCENT = 10,
    HIGHEST_BURST_RATE = 10000,
};

typedef struct {
    char *output;
    char *frequency;
    char *call_graph;
    char *duration;
    char *overhead;
    char *burst_rate;
    GStrv pid_lists;
    GStrv cgroups;
    gboolean stacks;
    gboolean branches;
    gboolean machine;
    gboolean user_only;
    gboolean without_switches;

    double seconds;
    GArray *pids;
    ChildOptions command;
    RecorderOptions options;
    Store *store;
} Request;

static void request_clear(Request *request)
{
    g_free(request->output);
    g_free(request->frequency);
    g_free(request->call_graph);
    g_free(request->duration);
    g_free(request->overhead);
    g_free(request->burst_rate);
    g_strfreev(request->pid_lists);
    g_strfreev(request->cgroups);
    g_array_unref(request->pids);
    g_clear_pointer(&request->store, store_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static bool parse_words(Cli *cli, Request *request, GError **error)
{
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
         "Write a pprof file instead of adding to the store", "FILE"},
        {"frequency", 'F', 0, G_OPTION_ARG_FILENAME, &request->frequency,
         "Samples for each second of CPU time (default: 999; 49 beside look-ahead)", "HZ"},
        {"stacks", 'g', 0, G_OPTION_ARG_NONE, &request->stacks,
         "Record call stacks, by frame pointers", NULL},
        {"call-graph", 0, 0, G_OPTION_ARG_FILENAME, &request->call_graph,
         "Record call stacks by fp, or by dwarf for code without frame pointers", "METHOD"},
        {"branches", 0, 0, G_OPTION_ARG_NONE, &request->branches,
         "Record taken branches too, by LBR or else by look-ahead", NULL},
        {"overhead", 0, 0, G_OPTION_ARG_FILENAME, &request->overhead,
         "What look-ahead may cost of the target's CPU time (default: 1; 10 for a command)",
         "PERCENT"},
        {"burst-rate", 0, 0, G_OPTION_ARG_FILENAME, &request->burst_rate,
         "Look ahead this often for each second of CPU time, whatever it costs", "HZ"},
        {"duration", 0, 0, G_OPTION_ARG_FILENAME, &request->duration,
         "Stop after this time, such as 30 or 5min", "S"},
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &request->pid_lists,
         "Record running processes", "PID[,PID...]"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->cgroups,
         "Record a cgroup and those beneath it; may be repeated", "PATH"},
        {"all", 'a', 0, G_OPTION_ARG_NONE, &request->machine, "Record the whole machine", NULL},
        {"user-only", 0, 0, G_OPTION_ARG_NONE, &request->user_only, "Leave kernel code out", NULL},
        {"no-jit-switches", 0, 0, G_OPTION_ARG_NONE, &request->without_switches,
         "Do not ask PyPy, node, Java and Python for the names of their JIT code", NULL},
        {0},
    };
    return cli_parse(cli, error, entries, NULL);
}

static bool parse_positive(const char *option, const char *text, unsigned *number, GError **error)
{
    guint64 value;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &value, NULL))
        return fail(error, ERROR_USAGE, "%s takes a whole number above 0, not '%s'", option, text);
    *number = value;
    return true;
}

static bool parse_pids(Request *request, GError **error)
{
    for (char **list = request->pid_lists; list && *list; list++) {
        /* Spaces and line ends too, as from pidof and pgrep. */
        g_auto(GStrv) words = g_strsplit_set(*list, ", \n", -1);
        for (char **word = words; *word; word++) {
            unsigned pid;
            if (**word && !parse_positive("-p", *word, &pid, error))
                return false;
            if (**word)
                g_array_append_val(request->pids, pid);
        }
    }
    return !request->pid_lists || request->pids->len > 0 ||
           fail(error, ERROR_USAGE, "-p was given no process id");
}

static bool parse_stacks(Request *request, GError **error)
{
    const char *method = request->call_graph;
    if (method && g_ascii_strcasecmp(method, "dwarf") == 0)
        request->options.stacks = STACKS_DWARF;
    else if (method && g_ascii_strcasecmp(method, "fp") != 0)
        return fail(error, ERROR_USAGE, "--call-graph takes fp or dwarf, not '%s'", method);
    else if (method || request->stacks)
        request->options.stacks = STACKS_FRAME_POINTERS;
    return true;
}

static bool parse_duration(Request *request, GError **error)
{
    if (!request->duration)
        return true;
    return text_parse_duration(request->duration, &request->seconds, error) &&
           (request->seconds > 0 || fail(error, ERROR_USAGE, "--duration must be above 0"));
}

/* Takes "1", "0.5", "0,5" and "2%". */
static bool parse_overhead(const char *text, double *percent, GError **error)
{
    g_autofree char *number = g_strdelimit(g_strdup(text), ",", '.');
    char *rest;
    *percent = g_ascii_strtod(number, &rest);
    g_strstrip(rest);
    if ((*rest && !g_str_equal(rest, "%")) || !(*percent > 0 && *percent <= 100))
        return fail(error, ERROR_USAGE,
                    "--overhead takes a percentage above 0 and up to 100, not '%s'", text);
    return true;
}

static bool parse_branches(const Cli *cli, Request *request, GError **error)
{
    BranchOptions *branches = &request->options.branches;
    branches->wanted = request->branches;
    if (!request->branches && (request->overhead || request->burst_rate))
        return fail(error, ERROR_USAGE, "--overhead and --burst-rate go with --branches");
    if (request->overhead && request->burst_rate)
        return fail(error, ERROR_USAGE, "give --overhead or --burst-rate, not both");
    if (request->overhead)
        return parse_overhead(request->overhead, &branches->overhead_percent, error);
    if (!request->burst_rate) {
        branches->overhead_percent = cli->workload ? COMMAND_OVERHEAD_PERCENT : 0;
        return true;
    }
    return parse_positive("--burst-rate", request->burst_rate, &branches->bursts_per_second,
                          error) &&
           (branches->bursts_per_second <= HIGHEST_BURST_RATE ||
            fail(error, ERROR_USAGE, "--burst-rate can be at most %d", HIGHEST_BURST_RATE));
}

static bool parse_request(Cli *cli, Request *request, GError **error)
{
    RecorderOptions *options = &request->options;
    if (!parse_words(cli, request, error) || !parse_pids(request, error) ||
        !parse_stacks(request, error) || !parse_duration(request, error) ||
        !parse_branches(cli, request, error))
        return false;
    if (request->frequency && !parse_positive("-F", request->frequency, &options->frequency, error))
        return false;
    request->command = (ChildOptions){
        .argv = cli->workload,
        .output_fd = STDERR_FILENO,
        .error_fd = STDERR_FILENO,
        .foreground = true,
        .independent = true,
    };
    options->target = (Target){
        .command = cli->workload ? &request->command : NULL,
        .pids = (const pid_t *)request->pids->data,
        .pid_count = request->pids->len,
        .cgroups = request->cgroups,
        .machine = request->machine,
    };
    options->hardware_branches = true;
    options->user_only = request->user_only;
    options->monitor = &cli->monitor;
    return target_check(&options->target, error);
}

/* Fails before the recording rather than after it. */
static bool prepare_destination(Cli *cli, Request *request, GError **error)
{
    const char *path = request->output;
    if (!path) {
        request->store = store_open(cli->store, error);
        return request->store;
    }
    if (g_str_equal(path, "-"))
        return !isatty(STDOUT_FILENO) ||
               fail(error, ERROR_USAGE, "a recording is not text; redirect it, or name a file");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_USAGE, "%s is a folder; -o takes the name of a file", path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    g_autoptr(AtomicFile) trial = atomic_file_open(path, 0600, error);
    return trial;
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

static int finish_command(Child *child, RecorderStop stop, GError **error)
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

static char *describe_target(const Request *request)
{
    if (request->command.argv)
        return text_join_command(request->command.argv);
    if (request->machine)
        return g_strdup("the whole machine");
    g_autofree char *list = g_strjoinv(",", request->cgroups ?: request->pid_lists);
    return g_strconcat(request->cgroups ? "cgroup " : "process ", list, NULL);
}

static void summarize(Cli *cli, const Profile *profile)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->samples->len; i++)
        count += profile_sample(profile, i)->count;
    recorder_warn_of_losses(profile, &cli->monitor);
    monitor_note(&cli->monitor, "Recorded %" PRIu64 " sample%s of %s in %.2f s%s", count,
                 count == 1 ? "" : "s", profile_metric(profile, 0)->name,
                 (double)profile->duration_ns / NS_PER_SECOND,
                 count ? ". To see them:" : ": the target hardly used the CPU.");
}

static void print_report_command(Cli *cli, const char *input, bool is_stored)
{
    g_autofree char *store = is_stored && cli->store ? store_printable_location(cli->store) : NULL;
    char *words[] = {"perfsmith", "report", (char *)input, store ? "--store" : NULL, store, NULL};
    g_autofree char *command = text_join_command(words);
    g_autofree char *printable = text_printable(command);
    cli_print(cli, "%s\n", printable);
}

static bool save_to_file(Cli *cli, const char *path, const Profile *profile, GError **error)
{
    g_autoptr(GBytes) content = pprof_encode(profile);
    if (!cli_write(cli, path, content, error))
        return false;
    g_autofree char *input = g_strconcat(path[0] == '-' ? "./" : "", path, NULL);
    if (!g_str_equal(path, "-"))
        print_report_command(cli, input, false);
    return true;
}

static bool save_to_store(Cli *cli, const Request *request, Profile *profile, GError **error)
{
    symbolizer_capture_code(request->options.symbolizer, profile);
    g_autofree char *name = describe_target(request);
    ProfileOrigin origin = {.kind = PROFILE_RECORDING, .name = name};
    int64_t id = store_add_profile(request->store, profile, &origin, NULL, error);
    if (id < 0)
        return false;
    g_autofree char *input = g_strdup_printf("store:%" PRId64, id);
    print_report_command(cli, input, true);
    return true;
}

/* A recording may not be repeatable, so one that cannot go where it should goes elsewhere. */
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

static bool save(Cli *cli, const Request *request, Profile *profile, GError **error)
{
    symbolizer_name_profile(request->options.symbolizer, profile, NAME_FUNCTIONS);
    if (request->branches)
        branches_report(profile, &cli->monitor);
    summarize(cli, profile);
    bool is_saved = request->store ? save_to_store(cli, request, profile, error)
                                   : save_to_file(cli, request->output, profile, error);
    if (!is_saved)
        rescue(cli, profile);
    return is_saved;
}

static RecorderStop record(Cli *cli, const Request *request, Recorder *recorder)
{
    if (cli->workload || request->seconds)
        return recorder_run(recorder, request->seconds ? monotonic_seconds() + request->seconds : 0,
                            -1);
    if (request->branches) {
        monitor_note(&cli->monitor,
                     "Recording until the branch profile is rich enough; Ctrl-C stops it sooner.");
        return recorder_run_until_rich(recorder);
    }
    monitor_note(&cli->monitor, "Recording; Ctrl-C stops it.");
    return recorder_run(recorder, 0, -1);
}

static JitSwitches *switch_on_jit_names(Cli *cli, Request *request)
{
    if (!cli->workload || request->without_switches)
        return NULL;
    RecorderOptions *options = &request->options;
    options->jit_switches =
        jit_switches_new(cli->workload, options->stacks != STACKS_NONE, &cli->monitor);
    request->command.envp = jit_switches_environment(options->jit_switches);
    return options->jit_switches;
}

static int run(Cli *cli, GError **error)
{
    g_auto(Request) request = {.pids = g_array_new(FALSE, FALSE, sizeof(pid_t))};
    if (!parse_request(cli, &request, error) || !prepare_destination(cli, &request, error))
        return CLI_ERROR;
    cli_catch_interrupts(cli);
    /* An interrupt ends the recording, and must not cut its naming short. */
    Monitor uninterrupted = cli->monitor;
    uninterrupted.cancel_fd = -1;
    g_autoptr(Symbolizer) symbolizer =
        symbolizer_new(&(SymbolizerOptions){.monitor = &uninterrupted});
    request.options.symbolizer = symbolizer;
    G_GNUC_UNUSED g_autoptr(JitSwitches) switches = switch_on_jit_names(cli, &request);
    g_autoptr(Recorder) recorder = recorder_start(&request.options, error);
    if (!recorder)
        return CLI_ERROR;
    RecorderStop stop = record(cli, &request, recorder);
    recorder_stop(recorder);
    /* First, because Java writes the names of its code as it exits. */
    int status = finish_command(recorder_child(recorder), stop, error);
    g_autoptr(Profile) profile = recorder_take(recorder);
    return save(cli, &request, profile, status == CLI_ERROR ? NULL : error) ? status : CLI_ERROR;
}

static const Command record_command = {
    .name = "record",
    .usage = "(-- COMMAND... | -p PID | --cgroup PATH | -a)",
    .summary = "Sample where a command, a process, a cgroup or the machine spends CPU time.",
    .description = "Exits with the command's status, or with 125 if the recording fails.",
    .takes_store = true,
    .takes_workload = true,
    .run = run,
    .failure_status = EXIT_RECORDER_FAILED,
};
REGISTER_COMMAND(record_command);
