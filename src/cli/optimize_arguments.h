/* The command line of `optimize`, checked before anything is run. */
#pragma once

#include "cli/cli.h"
#include "optimize/options.h"

#define BOLT_OPTION_HELP "llvm-bolt's path, or a version such as 19 (default: the newest)"

typedef struct {
    OptimizeOptions options; /* all but the profile and the store */
    GPtrArray *binaries;     /* of --binary: absolute, without symlinks */
    GStrv from;
    char *output;
    int top;
    gboolean deploy;
    GStrv workload_words; /* the arguments, without those that choose, write or deploy binaries */

    /* What `options` points to. */
    char *source, *bolt, *maximize, *minimize;
    GStrv profiled, candidates, guards, test, bench, server, setup, ready, bolt_flags;
    Hooks *hooks;
} OptimizeArguments;

void optimize_arguments_clear(OptimizeArguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OptimizeArguments, optimize_arguments_clear)

bool optimize_arguments_parse(OptimizeArguments *arguments, Cli *cli, GError **error);

/* The real path of a file or, failing that, of a program on PATH. */
char *find_binary(const char *name, GError **error);
