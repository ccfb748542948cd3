#include "base/text.h"
#include "cli/quantities.h"
#include "cli/recording.h"
#include "formats/numaprof/numaprof.h"
#include "profile/recorded_time.h"
#include "record/numa/numa_recorder.h"

enum { HIGHEST_FREQUENCY = 100000 };

typedef struct {
    Destination destination;
    bool as_json;
    double seconds;
    ChildOptions command;
    NumaRecorderOptions options;
} Request;

static void request_clear(Request *request)
{
    destination_clear(&request->destination);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static bool choose_format(Request *request, const char *format, GError **error)
{
    const char *path = request->destination.path;
    if (!format) {
        const char *extension = path ? strrchr(path, '.') : NULL;
        request->as_json = extension && g_ascii_strcasecmp(extension, ".json") == 0;
        return true;
    }
    request->as_json = g_ascii_strcasecmp(format, "numaprof") == 0;
    if (!request->as_json && g_ascii_strcasecmp(format, "pprof") != 0)
        return fail(error, ERROR_USAGE, "--to takes pprof or numaprof, not '%s'", format);
    return path || fail(error, ERROR_USAGE, "--to needs a file; name it with -o");
}

static bool parse_request(Cli *cli, Request *request, GError **error)
{
    g_autofree char *format = NULL;
    g_autofree char *duration = NULL;
    g_autofree char *smallest = NULL;
    int frequency = NUMA_DEFAULT_FREQUENCY;
    gboolean without_allocations = FALSE;
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, text, &request->destination.path,
         "Write a file instead of adding to the store; %p is this process's id", "FILE"},
        {"to", 0, 0, text, &format, "pprof, or numaprof (the default for FILE.json)", "FORMAT"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &frequency,
         "Samples for each second of CPU time (default: 999)", "HZ"},
        {"duration", 0, 0, text, &duration, "Stop after this time, such as 30 or 5min", "DURATION"},
        {"min-allocation", 0, 0, text, &smallest,
         "Find the sites of blocks of this size or more (default: 1K)", "SIZE"},
        {"no-allocations", 0, 0, G_OPTION_ARG_NONE, &without_allocations,
         "Preload no library, and so find no allocation sites"},
        {0},
    };
    if (!cli_parse(cli, error, entries, NULL))
        return false;
    if (!cli->workload)
        return fail(error, ERROR_USAGE, "give the command to record after --");
    if (!cli_check_range("--frequency", frequency, 1, HIGHEST_FREQUENCY, error))
        return false;
    request->command = recording_command(cli);
    request->options =
        (NumaRecorderOptions){&request->command, frequency, !without_allocations,
                              NUMA_DEFAULT_SMALLEST_ALLOCATION, .monitor = &cli->monitor};
    return choose_format(request, format, error) &&
           cli_parse_positive_duration("--duration", duration, &request->seconds, error) &&
           cli_parse_size("--min-allocation", smallest, &request->options.smallest_allocation,
                          error);
}

static bool save(Cli *cli, const Request *request, NumaRecorder *recorder, RecorderStop stop,
                 GError **error)
{
    g_autoptr(Profile) profile = numa_recorder_take(recorder, error);
    if (!profile)
        return false;
    profile_set_timed(profile, stop != RECORDER_TARGET_ENDED);
    g_autofree char *name = text_join_command(cli->workload);
    Recording recording = {profile, request->as_json ? profile_part(profile, NUMA_PART) : NULL,
                           request->options.symbolizer, name, "numa report"};
    return destination_save(&request->destination, cli, &recording, error);
}

static int run(Cli *cli, GError **error)
{
    g_auto(Request) request = {0};
    if (!parse_request(cli, &request, error) ||
        !destination_prepare(&request.destination, cli, error))
        return CLI_ERROR;
    Monitor uninterrupted;
    g_autoptr(Symbolizer) symbolizer = recording_begin(cli, &uninterrupted);
    request.options.symbolizer = symbolizer;
    g_autoptr(NumaRecorder) recorder = numa_recorder_start(&request.options, error);
    if (!recorder)
        return CLI_ERROR;
    RecorderStop stop = numa_recorder_run(recorder, request.seconds);
    int status = recording_finish_command(numa_recorder_child(recorder), stop, error);
    return save(cli, &request, recorder, stop, status == CLI_ERROR ? NULL : error) ? status
                                                                                   : CLI_ERROR;
}

static const Command command = {
    .name = "numa record",
    .usage = "-- CMD...",
    .summary = "Record a command's first touches, and sample its local and remote memory use",
    .description = "The exit status is the command's, or 125 if the recording fails.",
    .takes_store = true,
    .takes_workload = true,
    .run = run,
    .failure_status = EXIT_RECORDER_FAILED,
};
REGISTER_COMMAND(command);
