/* The steps of a run, which run.c takes for one and duet.c for two at once. Private to src/trial.
 */
#pragma once

#include "trial/run.h"

typedef struct {
    Runner *runner;
    const RunRequest *request;
    Slot slot;
    const cpu_set_t *server_cpus, *command_cpus; /* or NULL */

    Run *run;
    StandIn *stand_in;
    CodeWatch *code_watch;
    GStrv argv;
    double cpu_seconds_before;
} ActiveRun;

void active_run_clear(ActiveRun *active);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ActiveRun, active_run_clear)

/* Copies the variant and, where there is a server, starts and warms it. */
bool active_run_begin(ActiveRun *active, GError **error);

/* Starts the command, held, as the run's trial. */
bool active_run_hold(ActiveRun *active, GError **error);

/* Starts one more of the command, which nothing watches. */
Trial *active_run_start_extra(const ActiveRun *active, double time_limit, GError **error);

/* Whether the command has ended, or has been killed because its server has. */
bool active_run_poll(ActiveRun *active, double seconds);

/* Waits for the command, and takes what the server has used for it. */
bool active_run_wait(ActiveRun *active, GError **error);

/* Stops the server and the watches, and hands over the run. */
Run *active_run_finish(ActiveRun *active, GError **error);
