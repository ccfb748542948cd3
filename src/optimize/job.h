/* What the steps of one optimization share. Private to src/optimize. */
#pragma once

#include "optimize/pipeline.h"
#include "symbols/elf_file.h"
#include "trial/trial.h"

typedef enum { SIDE_ORIGINAL, SIDE_CANDIDATE, SIDE_COUNT } Side;

typedef struct {
    const OptimizeOptions *options;
    const Monitor *monitor;
    Outcome *outcome;
    char *name;     /* of the binary, for messages */
    char *original; /* a private copy, so that an upgrade meanwhile changes nothing */
    ElfFile *elf;   /* of that copy */
    Rewriter *rewriter;
    StandIn *stand_ins[SIDE_COUNT];
} Job;

Job *job_new(const OptimizeOptions *options, Outcome *outcome, GError **error);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* Makes a folder of the scratch folder that the children may write in. */
char *job_make_folder(const Job *job, const char *name, GError **error);

/* Writes a file of the scratch folder that the children may read, and returns its path. */
char *job_write_file(const Job *job, const char *name, GBytes *content, GError **error);
char *job_copy_file(const Job *job, const char *name, const char *from, GError **error);

/* One of the two stand-ins, with a fresh copy of `file`. It stays the job's. */
StandIn *job_stand_in(Job *job, Side side, const char *file, GError **error);

/* How to run one of the user's commands. */
TrialCommand command_of(const OptimizeOptions *options, char *const *argv, const char *folder);
TrialCommand job_command(const Job *job, char *const *argv);

/* The workload or, where there is none, the benchmark; or NULL. */
char *const *job_workload(const Job *job);

/* Whether a recording's module at `path` is the stand-in. */
bool job_is_stand_in(const Job *job, const StandIn *stand_in, const char *path);

/* Says that `argv` did not start the stand-in, and what would make it. */
char *job_explain_never_mapped(const Job *job, const StandIn *stand_in, char *const *argv);

/* Says how a run of one of the user's commands failed, and what to do about a limit. */
char *explain_failed_run(const Trial *trial);

/* Whether a step has given the verdict, so that the steps after it need not run. */
static inline bool job_is_decided(const Job *job)
{
    return job->outcome->attempt.verdict != NULL;
}
