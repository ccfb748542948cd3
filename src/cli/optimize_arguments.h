/* The command line of `optimize`, checked before anything is run. */
#pragma once

#include "cli/cli.h"
#include "optimize/hooks.h"
#include "optimize/pipeline.h"

#define BOLT_OPTION_HELP "llvm-bolt's path, or a version such as 19 (default: the newest)"

typedef struct {
    OptimizeOptions options; /* all but what is particular to one binary */
    char *binary;            /* absolute, without symlinks; or NULL */
    char *from;
    char *output;
    int top;
    gboolean deploy;
    Hooks *hooks;

    /* What `options` points to. */
    char *source, *candidate, *bolt;
    GStrv test, bench, bolt_flags;
} OptimizeArguments;

void optimize_arguments_clear(OptimizeArguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OptimizeArguments, optimize_arguments_clear)

bool optimize_arguments_parse(OptimizeArguments *arguments, Cli *cli, GError **error);

/* The real path of a file or, failing that, of a program on PATH. */
char *find_binary(const char *name, GError **error);
