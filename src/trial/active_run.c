#include "trial/active_run.h"

#include "base/clock.h"
#include "trial/load_tools.h"

/* A server may accept connections before it can serve them, as PostgreSQL does. */
#define SECONDS_OF_PATIENCE 3.0
#define SECONDS_BETWEEN_WARM_UPS 0.05
/* A known load tool can be cut short. A script may leave its data half made. */
#define TOOL_WARM_UP_SECONDS 0.5

void run_free(Run *run)
{
    g_clear_pointer(&run->trial, trial_free);
    g_clear_pointer(&run->server, instance_free);
    g_clear_pointer(&run->files, g_hash_table_unref);
    g_clear_pointer(&run->write_watch, write_watch_free);
    g_clear_pointer(&run->profile, profile_free);
    g_free(run->advice);
    g_free(run);
}

void active_run_clear(ActiveRun *active)
{
    g_clear_pointer(&active->run, run_free);
    g_clear_pointer(&active->code_watch, code_watch_free);
    g_clear_pointer(&active->argv, g_strfreev);
}

static double time_limit_of(const RunRequest *request)
{
    return request->time_limit ? request->time_limit : request->workload->time_limit;
}

static TrialCommand command_of(const ActiveRun *active, double time_limit)
{
    const Instance *server = active->run->server;
    TrialCommand command = runner_command(active->runner, active->argv, time_limit);
    command.input = active->request->workload->input;
    command.cpus = active->command_cpus;
    command.stand_in = server ? NULL : active->stand_in;
    command.instance = server ? server->folder : NULL;
    return command;
}

Trial *active_run_start_extra(const ActiveRun *active, double time_limit, GError **error)
{
    TrialCommand command = command_of(active, time_limit);
    g_autoptr(Trial) trial = trial_hold(&command, error);
    return trial && child_release(trial->child, error) ? g_steal_pointer(&trial) : NULL;
}

static bool poll_load(const ActiveRun *active, Trial *load, double seconds)
{
    if (trial_poll(load, seconds, active->runner->monitor))
        return true;
    Instance *server = active->run->server;
    if (!server || !instance_has_died(server))
        return false;
    child_kill(load->child);
    return true;
}

static bool warm_up(const ActiveRun *active, GError **error)
{
    const RunRequest *request = active->request;
    Instance *server = active->run->server;
    bool is_tool = load_tool_named(active->argv[0]);
    double patience = monotonic_seconds() + (request->workload->ready ? 0 : SECONDS_OF_PATIENCE);
    for (;;) {
        g_autoptr(Trial) load = active_run_start_extra(
            active, is_tool ? TOOL_WARM_UP_SECONDS : time_limit_of(request), error);
        while (load && !poll_load(active, load, SECONDS_BETWEEN_WARM_UPS))
            continue;
        if (!load || !trial_wait(load, active->runner->monitor, error))
            return false;
        if (instance_has_died(server))
            return instance_stop(server, error);
        if (child_succeeded(&load->result) || load->result.timed_out ||
            monotonic_seconds() >= patience)
            return true;
        trial_poll(server->trial, SECONDS_BETWEEN_WARM_UPS, active->runner->monitor);
    }
}

static bool start_server(ActiveRun *active, GError **error)
{
    const RunRequest *request = active->request;
    InstanceOptions options = {
        .workload = request->workload,
        .command = runner_command(active->runner, NULL, 0),
        .folder_parent = active->runner->instances,
        .monitor = active->runner->monitor,
    };
    options.command.stand_in = active->stand_in;
    options.command.cpus = active->server_cpus;
    options.command.code_watch = active->code_watch;
    if (!runner_open_copies(active->runner, error) ||
        !(active->run->server = instance_start(&options, error)))
        return false;
    active->argv = instance_expand(active->run->server, request->workload->command);
    return active->run->server->failure || warm_up(active, error);
}

bool active_run_begin(ActiveRun *active, GError **error)
{
    const RunRequest *request = active->request;
    active->run = g_new0(Run, 1);
    if (request->variant &&
        !(active->stand_in = runner_load(active->runner, active->slot, request->variant, error)))
        return false;
    if (request->watches_code && code_watch_is_exact() &&
        !(active->code_watch = code_watch_new(active->runner->folder, error)))
        return false;
    if (request->workload->server)
        return start_server(active, error);
    active->argv = g_strdupv((GStrv)request->workload->command);
    return true;
}

bool active_run_hold(ActiveRun *active, GError **error)
{
    const RunRequest *request = active->request;
    Run *run = active->run;
    /* Root puts back no file at a path that another user has chosen. */
    bool backs_up = request->backs_up_files && !active->runner->children.user;
    if (request->watches_files &&
        !(run->write_watch = write_watch_new(backs_up ? active->runner->folder : NULL, error)))
        return false;
    TrialCommand command = command_of(active, time_limit_of(request));
    command.write_watch = run->write_watch;
    command.code_watch = run->server ? NULL : active->code_watch;
    if (run->server)
        active->cpu_seconds_before = process_tree_cpu_seconds(run->server->tree);
    g_clear_pointer(&run->trial, trial_free);
    run->trial = trial_hold(&command, error);
    return run->trial != NULL;
}

bool active_run_poll(ActiveRun *active, double seconds)
{
    return poll_load(active, active->run->trial, seconds);
}

bool active_run_wait(ActiveRun *active, GError **error)
{
    Run *run = active->run;
    if (!trial_wait(run->trial, active->runner->monitor, error))
        return false;
    if (run->server)
        run->server_cpu_seconds =
            process_tree_cpu_seconds(run->server->tree) - active->cpu_seconds_before;
    return true;
}

static Members find_run_as_code(const ActiveRun *active)
{
    Members ran = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, code_watch_finish(active->code_watch));
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        for (size_t place = 0; place < stand_in_count(active->stand_in); place++) {
            if (stand_in_is_mapped_as(active->stand_in, place, name))
                ran |= member_bit(place);
        }
    }
    return ran;
}

Run *active_run_finish(ActiveRun *active, GError **error)
{
    Run *run = active->run;
    if (run->server) {
        run->server_bytes = process_tree_memory(run->server->tree);
        if (!instance_stop(run->server, error))
            return NULL;
    }
    if (run->write_watch)
        run->files = write_watch_finish(run->write_watch);
    if (active->stand_in)
        run->ran = stand_in_take_opened(active->stand_in);
    if (active->stand_in && active->code_watch)
        run->ran &= find_run_as_code(active);
    return g_steal_pointer(&active->run);
}
