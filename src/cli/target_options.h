/* The options that say what to sample: a command, -p, --cgroup or -a. */
#pragma once

#include "cli/cli.h"
#include "record/target.h"

enum { TARGET_OPTION_COUNT = 3 };

typedef struct {
    GStrv pid_lists;
    GStrv cgroups;
    gboolean machine;
    GArray *pids;
    ChildOptions command;
    GOptionEntry entries[TARGET_OPTION_COUNT + 1];
} TargetOptions;

void target_options_clear(TargetOptions *options);

/* For cli_parse(). Valid as long as `options`. */
const GOptionEntry *target_options_entries(TargetOptions *options);

/* After cli_parse(). `target` borrows from `options`, whose `command` may still be changed. */
bool target_options_resolve(TargetOptions *options, const Cli *cli, RecordTarget *target,
                            GError **error);

/* For the store's list. */
char *target_options_describe(const TargetOptions *options);
