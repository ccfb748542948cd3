#include "cli/recording.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/quantities.h"
#include "cli/target_options.h"
#include "cli/terminal.h"
#include "profile/merge.h"
#include "profile/recorded_time.h"
#include "record/recorder.h"
#include "symbols/jit/runtime.h"
#include "views/live.h"

enum {
    USUAL_FREQUENCY = 99,
    PLAIN_HEIGHT = 22,
    /* What has been seen starts anew past this, so that memory stays bounded. */
    MOST_SEEN_STACKS = 200000,
};

#define USUAL_INTERVAL 2.0
#define FIRST_INTERVAL 0.5

#define KEYS "arrows move   Enter callers   a code   b binaries   Space pause   s save   q quit"

typedef struct {
    TargetOptions target;
    char *output;
    double interval;
    double seconds; /* or 0 */
    RecorderOptions options;
} Request;

static void request_clear(Request *request)
{
    target_options_clear(&request->target);
    g_free(request->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

typedef struct {
    Cli *cli;
    const Request *request;
    Terminal *terminal; /* or NULL */
    Recorder *recorder;
    LiveView *view;
    Profile *seen;
    char *status; /* shown in place of the keys until the next one; or NULL */
    bool is_paused;
} Top;

static void top_clear(Top *top)
{
    g_clear_pointer(&top->terminal, terminal_close);
    g_clear_pointer(&top->recorder, recorder_free);
    live_view_free(top->view);
    profile_free(top->seen);
    g_free(top->status);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Top, top_clear)

static bool parse_request(Cli *cli, Request *request, GError **error)
{
    g_autofree char *interval = NULL;
    g_autofree char *duration = NULL;
    int frequency = USUAL_FREQUENCY;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
         "Save to this pprof file instead of the store, and also at the end", "FILE"},
        {"frequency", 'F', 0, G_OPTION_ARG_INT, &frequency,
         "Samples for each second of CPU time (default: 99)", "HZ"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "Refresh this often (default: 2s)",
         "DURATION"},
        {"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration, "Stop after this time", "DURATION"},
        {0},
    };
    if (!cli_parse(cli, error, entries, target_options_entries(&request->target), NULL) ||
        !cli_check_range("--frequency", frequency, 1, INT_MAX, error) ||
        !cli_parse_positive_duration("--interval", interval, &request->interval, error) ||
        !cli_parse_positive_duration("--duration", duration, &request->seconds, error))
        return false;
    if (g_strcmp0(request->output, "-") == 0)
        return fail(error, ERROR_USAGE, "top prints to standard output; give -o a file's name");
    request->interval = request->interval ?: USUAL_INTERVAL;
    request->options =
        (RecorderOptions){.frequency = frequency, .stacks = STACKS_WHOLE, .monitor = &cli->monitor};
    return target_options_resolve(&request->target, cli, &request->options.target, error);
}

static bool check_output(Cli *cli, const Request *request, GError **error)
{
    g_auto(Destination) destination = {g_strdup(request->output)};
    return !request->output || destination_prepare(&destination, cli, error);
}

static bool save(Top *top, GError **error)
{
    const Request *request = top->request;
    g_auto(Destination) destination = {g_strdup(request->output)};
    g_autofree char *name = target_options_describe(&request->target);
    profile_set_timed(top->seen, true);
    Recording recording = {top->seen, NULL, request->options.symbolizer, name, "report"};
    return destination_prepare(&destination, top->cli, error) &&
           destination_save(&destination, top->cli, &recording, error);
}

static void save_by_key(Top *top)
{
    g_autoptr(GError) error = NULL;
    if (top->seen->samples->len == 0)
        top->status = g_strdup("There is nothing to save yet.");
    else if (save(top, &error))
        top->status =
            g_strdup_printf("Saved %.0f s. The command that shows it is printed at the end.",
                            (double)top->seen->duration_ns / NS_PER_SECOND);
    else
        top->status = text_printable(error->message);
}

static void take_interval(Top *top)
{
    g_autoptr(Profile) interval = recorder_take(top->recorder);
    if (top->is_paused)
        return;
    symbolizer_name_profile(top->request->options.symbolizer, interval, NAME_FUNCTIONS);
    if (top->seen->stacks->len > MOST_SEEN_STACKS) {
        profile_free(top->seen);
        top->seen = profile_new();
    }
    uint64_t recorded_ns = profile_recorded_ns(top->seen) + interval->duration_ns;
    profile_merge(top->seen, interval, NULL);
    profile_set_recorded_ns(top->seen, recorded_ns);
    live_view_add(top->view, g_steal_pointer(&interval));
}

static void show(Top *top)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!top->terminal) {
        live_view_write(top->view, PLAIN_HEIGHT, text);
        cli_print(top->cli, "%s\n", text->str);
        return;
    }
    g_string_printf(text, "%s%s\n", top->is_paused ? "PAUSED   " : "", top->status ?: KEYS);
    size_t cursor = live_view_write(top->view, terminal_height(top->terminal) - 1, text);
    terminal_draw(top->terminal, text->str, cursor == SIZE_MAX ? cursor : cursor + 1);
}

/* False for a key that ends it. */
static bool press(Top *top, int key)
{
    LiveView *view = top->view;
    int page = (int)terminal_height(top->terminal) / 2;
    g_clear_pointer(&top->status, g_free);
    if (key == KEY_UP || key == 'k' || key == KEY_PAGE_UP)
        live_view_move(view, key == KEY_PAGE_UP ? -page : -1);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_PAGE_DOWN)
        live_view_move(view, key == KEY_PAGE_DOWN ? page : 1);
    else if (key == '\n' || key == 'c' || key == KEY_RIGHT)
        live_view_show(view, LIVE_CALLERS);
    else if (key == 'a')
        live_view_show(view, LIVE_CODE);
    else if (key == 'b')
        live_view_show(view,
                       live_view_page(view) == LIVE_BINARIES ? LIVE_FUNCTIONS : LIVE_BINARIES);
    else if (key == '\033' || key == KEY_LEFT)
        live_view_show(view, LIVE_FUNCTIONS);
    else if (key == ' ')
        top->is_paused = !top->is_paused;
    else if (key == 's')
        save_by_key(top);
    return key != 'q' && key != KEY_END_OF_INPUT;
}

static bool press_waiting_keys(Top *top)
{
    g_autoptr(GArray) keys = terminal_read_keys();
    for (size_t i = 0; i < keys->len; i++) {
        if (!press(top, g_array_index(keys, int, i)))
            return false;
        show(top);
    }
    return true;
}

/* Returns whether the target ended by itself. */
static bool watch(Top *top)
{
    const Request *request = top->request;
    double end = request->seconds ? monotonic_seconds() + request->seconds : G_MAXDOUBLE;
    double refresh = monotonic_seconds() + MIN(FIRST_INTERVAL, request->interval);
    if (top->terminal)
        show(top);
    for (;;) {
        RecorderStop stop =
            recorder_run(top->recorder, MIN(refresh, end), top->terminal ? STDIN_FILENO : -1);
        if (stop == RECORDER_WOKEN && press_waiting_keys(top))
            continue;
        if (stop != RECORDER_TIME_UP || monotonic_seconds() >= end)
            return stop == RECORDER_TARGET_ENDED;
        take_interval(top);
        show(top);
        refresh = monotonic_seconds() + request->interval;
    }
}

static int run(Cli *cli, GError **error)
{
    g_auto(Request) request = {0};
    if (!parse_request(cli, &request, error) || !check_output(cli, &request, error))
        return CLI_ERROR;
    Monitor uninterrupted;
    g_autoptr(Symbolizer) symbolizer = recording_begin(cli, &uninterrupted);
    g_autoptr(JitSwitches) switches =
        cli->workload ? jit_switches_new(cli->workload, true, &cli->monitor) : NULL;
    request.options.symbolizer = symbolizer;
    request.options.jit_switches = switches;
    request.target.command.envp = switches ? jit_switches_environment(switches) : NULL;
    /* The keys are ours, and so is Ctrl-C. */
    request.target.command.foreground = !terminal_is_present();

    g_auto(Top) top = {cli, &request, .view = live_view_new(symbolizer), .seen = profile_new()};
    if ((terminal_is_present() && !(top.terminal = terminal_open(error))) ||
        !(top.recorder = recorder_start(&request.options, error)))
        return CLI_ERROR;
    bool has_ended = watch(&top);
    recorder_stop(top.recorder);
    int status = recording_finish_command(
        recorder_child(top.recorder), has_ended ? RECORDER_TARGET_ENDED : RECORDER_TIME_UP, error);
    take_interval(&top);
    g_clear_pointer(&top.terminal, terminal_close);
    live_view_show(top.view, LIVE_FUNCTIONS);
    show(&top);
    recorder_warn_of_losses(top.seen, &cli->monitor);
    return status == CLI_ERROR || !request.output || save(&top, error) ? status : CLI_ERROR;
}

static const Command top_command = {
    .name = "top",
    .usage = "(-- CMD... | -p PID | --cgroup PATH | -a)",
    .summary = "Watch the hottest functions as they change",
    .description = "Keys: " KEYS ".\nWithout a terminal it prints a table at each refresh.",
    .takes_store = true,
    .takes_workload = true,
    .run = run,
    .failure_status = EXIT_RECORDER_FAILED,
};
REGISTER_COMMAND(top_command);
