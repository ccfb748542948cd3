#include "trial/active_run.h"

#include "base/clock.h"
#include "base/text.h"

#include <signal.h>

#define SECONDS_BETWEEN_LOOKS 0.1
/* A client may be done in a moment. */
#define SECONDS_BETWEEN_GUESSES 0.02

static Recorder *start_recorder(const ActiveRun *active, GError **error)
{
    const Run *run = active->run;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (run->server) {
        const GArray *processes = process_tree_list(run->server->tree);
        for (size_t i = 0; i < processes->len; i++)
            g_array_append_val(pids, g_array_index(processes, TreeProcess, i).pid);
    } else {
        pid_t held = child_pid(run->trial->child);
        g_array_append_val(pids, held);
    }
    RecorderOptions options = *active->request->recorder;
    options.target = (RecordTarget){.pids = (pid_t *)pids->data, .pid_count = pids->len};
    options.monitor = active->runner->monitor;
    return recorder_start(&options, error);
}

/* A worker of the warm-up may end between being listed and being recorded. */
static Recorder *attach_recorder(const ActiveRun *active, GError **error)
{
    enum { TRIES = 5 };
    for (int tries = 1; active->run->server && tries < TRIES; tries++) {
        Recorder *recorder = start_recorder(active, NULL);
        if (recorder)
            return recorder;
    }
    return start_recorder(active, error);
}

static void pause_server(ActiveRun *active)
{
    const RunRequest *request = active->request;
    if (active_run_poll(active, request->pause_from))
        return;
    process_tree_signal(active->run->server->tree, SIGSTOP);
    active_run_poll(active, request->pause_until - request->pause_from);
    process_tree_signal(active->run->server->tree, SIGCONT);
}

static bool wait_a_while(ActiveRun *active, Recorder *recorder, double seconds)
{
    if (!recorder)
        return active_run_poll(active, seconds);
    int done = child_done_fd(active->run->trial->child);
    bool goes_on = recorder_run(recorder, monotonic_seconds() + seconds, done) == RECORDER_TIME_UP;
    return active_run_poll(active, goes_on ? 0 : seconds);
}

static bool run_to_end(ActiveRun *active, Recorder *recorder, GError **error)
{
    const RunRequest *request = active->request;
    Run *run = active->run;
    Child *child = run->trial->child;
    if (!child_release(child, error))
        return false;
    if (run->server && request->pause_until > 0)
        pause_server(active);
    g_autoptr(FirstGuess) guess = request->guesses && !run->server
                                      ? first_guess_new(child_supervisor_pid(child), active->argv)
                                      : NULL;
    double interval = guess ? SECONDS_BETWEEN_GUESSES : SECONDS_BETWEEN_LOOKS;
    while (!wait_a_while(active, recorder, interval)) {
        if (guess && (run->guess = first_guess_look(guess)) == GUESS_SERVER)
            child_kill(child);
    }
    if (guess)
        run->advice = g_strdup(first_guess_advice(guess));
    return active_run_wait(active, error);
}

static bool record(ActiveRun *active, GError **error)
{
    Run *run = active->run;
    g_autoptr(Recorder) recorder = attach_recorder(active, error);
    double enough = monotonic_seconds() + active->request->recorded_seconds;
    if (!recorder || !run_to_end(active, recorder, error))
        return false;
    while (run->server && child_succeeded(&run->trial->result) && monotonic_seconds() < enough) {
        if (!active_run_hold(active, error) || !run_to_end(active, recorder, error))
            return false;
    }
    recorder_stop(recorder);
    run->profile = recorder_take(recorder);
    g_autofree char *command = text_join_command(workload_subject(active->request->workload));
    profile_set_fact(run->profile, "command", command);
    return true;
}

Run *run_workload(Runner *runner, const RunRequest *request, GError **error)
{
    /* Always the first slot, so that a program that prints its own path agrees with itself. */
    g_auto(ActiveRun) active = {runner, request, FIRST_SLOT};
    if (!active_run_begin(&active, error))
        return NULL;
    if (run_server_failure(active.run))
        return active_run_finish(&active, error);
    bool done = active_run_hold(&active, error) &&
                (request->recorder ? record(&active, error) : run_to_end(&active, NULL, error));
    return done ? active_run_finish(&active, error) : NULL;
}

char *run_describe(const Run *run)
{
    if (run_server_failure(run))
        return g_strdup(run_server_failure(run));
    if (run->guess == GUESS_SERVER)
        return g_strdup(run->advice);
    const Trial *trial = run->trial;
    g_autofree char *how = trial_describe(trial);
    const char *remedy = "";
    if (trial->flooded)
        remedy = "; start it from a script that prints a checksum instead";
    else if (trial->result.timed_out && !run->server)
        remedy = "; it must end by itself: name a server with --server, or allow a run more time";
    return g_strdup_printf("%s %s%s", trial->command, how, remedy);
}
