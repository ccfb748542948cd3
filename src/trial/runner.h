/* The folders and stand-ins in which workloads run. */
#pragma once

#include "trial/guarded_scratch.h"
#include "trial/trial.h"

/* Two commands may run at once, each with its own copies. */
typedef enum { FIRST_SLOT, SECOND_SLOT, SLOT_COUNT } Slot;

typedef struct {
    char *folder; /* private, but open to the children's user; it goes with the runner */
    const Monitor *monitor;

    ChildOptions children;
    GStrv installed;
    GuardedScratch *scratch;
    char *instances;
    StandIn *stand_ins[SLOT_COUNT];
} Runner;

/* Zero is the default of every field. */
typedef struct {
    const char *const *installed; /* NULL-terminated: the paths that variants stand in for */
    ChildOptions children;        /* only `envp`, `directory`, `user` and `nice` are used */
    const char *parent;           /* default: the temporary directory; `user` must reach it */
    const Monitor *monitor;
} RunnerOptions;

Runner *runner_new(const RunnerOptions *options, GError **error);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* How to run one of the user's commands. */
TrialCommand runner_command(const Runner *runner, char *const *argv, double time_limit);

/* A stand-in with fresh copies of the variant. It stays the runner's. */
StandIn *runner_load(Runner *runner, Slot slot, const Variant *variant, GError **error);

/* Whether stand-ins are mounted. Call it after runner_load(). */
bool runner_uses_namespaces(const Runner *runner);

/* For a server that drops privileges where there are no namespaces: lets all reach the copies. */
bool runner_open_copies(const Runner *runner, GError **error);

/* Makes a folder in the runner's that the children can read or, if `writable`, write. */
char *runner_make_folder(const Runner *runner, const char *name, bool writable, GError **error);
