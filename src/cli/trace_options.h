/* What the trace commands share. */
#pragma once

#include "cli/cli.h"
#include "trace/run/experiment.h"

typedef struct {
    char *type;
    char *range;
    GOptionEntry entries[3];
} BuildLabels;

/* --build-type and --build-range, as filters. */
const GOptionEntry *build_label_options(BuildLabels *labels);
void build_labels_clear(BuildLabels *labels);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BuildLabels, build_labels_clear)

/* The experiment's runs that have these labels. An error if there are none. */
GPtrArray *cli_load_runs(Store *store, const char *experiment, const BuildLabels *labels,
                         GError **error);

/* Whole records: one a line, or as the array "runs" of one object. */
void cli_print_records(Cli *cli, const GPtrArray *runs);
