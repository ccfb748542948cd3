/* One run of a workload with a variant: for a server, a fresh instance from its start to its stop.
 */
#pragma once

#include "record/recorder.h"
#include "trial/first_guess.h"
#include "trial/instance.h"
#include "trial/runner.h"

/* Zero is the default of every field but `workload`. */
typedef struct {
    const Workload *workload;
    const Variant *variant; /* NULL: the installed files as they are */
    double time_limit;      /* for the command, instead of the workload's */

    bool watches_code;   /* tells running a file from opening it, where perf_event is allowed */
    bool watches_files;  /* finds the files that the command writes */
    bool backs_up_files; /* and can undo that; see write_watch.h */
    bool watches_sleep;  /* in a duet of commands */
    bool guesses;        /* see first_guess.h */

    /* Records the command, or the server under load. Its target and monitor are set here. */
    const RecorderOptions *recorder;
    double recorded_seconds; /* a server is loaded again until this much is recorded */

    /* Freezes the server during this span of its load, to see whether the load waits for it. */
    double pause_from, pause_until;
} RunRequest;

typedef struct {
    Trial *trial;     /* the command or the load; NULL if the server failed before it */
    Instance *server; /* stopped; or NULL */
    Members ran;      /* the files of the variant that were used */

    GHashTable *files; /* see write_watch_finish() */
    WriteWatch *write_watch;
    Profile *profile;
    GuessKind guess;
    char *advice; /* for the guess */

    double asleep_seconds;
    double server_cpu_seconds; /* under the load */
    uint64_t server_bytes;     /* after it */
} Run;

/* A command or server that fails is a result. Only faults and cancellation are errors. */
Run *run_workload(Runner *runner, const RunRequest *request, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/*
 * Two runs at once, so that they meet the same noise. Commands share one core. Servers share half
 * of the cores, and their loads the rest. With `keeps_pressure`, the command that ends first is
 * started again until the other has ended, so that neither has the cores to itself.
 */
bool run_duet(Runner *runner, const RunRequest requests[SLOT_COUNT], bool keeps_pressure,
              Run *runs[SLOT_COUNT], GError **error);

/* How the server failed, or NULL. */
static inline const char *run_server_failure(const Run *run)
{
    return run->server ? run->server->failure : NULL;
}

/* How the server or else the command ended, with what to do about a limit. */
char *run_describe(const Run *run);
