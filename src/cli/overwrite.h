/* The one rule for every -o: it never replaces an input or a program. */
#pragma once

#include "cli/cli.h"

typedef struct {
    /* Paths or commands' words, beside the operands and the workload; ends with NULL, or is NULL.
     */
    const char *const *inputs;
    /*
     * For a command that runs a workload, which may read any file: only an earlier result may be
     * replaced. NULL where all inputs are known.
     */
    bool (*is_earlier_result)(const char *path);
    const char *result; /* what that is called: "a recording" */
} OverwriteRule;

/* A usage error if writing `path` would lose a file. NULL, "-", pipes and devices pass. */
bool cli_check_overwrite(const Cli *cli, const char *path, const OverwriteRule *rule,
                         GError **error);
