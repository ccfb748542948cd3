/* Many runs: every input once, round after round, so that a slow spell hits no input's every run.
 */
#pragma once

#include "store/store.h"
#include "trace/run/execute.h"

/* Zero is the default of every field but the command, flags, rounds, parameters and core. */
typedef struct {
    const char *experiment;
    const char *build_type;
    const char *build_range;
    char *const *command;
    char *const *plain_command;
    char *const *baseline_command; /* of an older build, which takes turns with the command */
    char *const *uftrace_flags;
    const char *selection; /* the experiment that the flags came from */
    bool is_plain_only;
    bool is_traced_only;
    unsigned rounds;

    const GArray *parameters; /* of every run */
    const char *inputs_path;
    bool has_literal_inputs;
    bool repeats_stored_runs; /* else a campaign with a file of inputs resumes */

    const char *directory;
    double time_limit;
    int core; /* or -1 */
    const GRegex *failure_pattern;
    int output_fd;
} Campaign;

/*
 * Stores each run as it ends, unless `store` is NULL. Returns the campaign's runs, with those that
 * were stored before it resumed.
 */
GPtrArray *campaign_run(const Campaign *campaign, Store *store, const Monitor *monitor,
                        GError **error);
