/* What the commands that record share: ending the workload, and keeping the recording. */
#pragma once

#include "cli/cli.h"
#include "record/event_set.h"
#include "store/store.h"
#include "symbols/symbolizer.h"

#include <sys/stat.h>

enum { EXIT_RECORDER_FAILED = 125 };

typedef struct {
    char *path; /* from -o; NULL for the store */
    /* Set by destination_prepare(). */
    Store *store;
    struct stat earlier; /* the file that was at `path` before the recording; zero if none */
} Destination;

void destination_clear(Destination *destination);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_clear)

/* Fills in `%p`, and fails before the recording rather than after it. */
bool destination_prepare(Destination *destination, Cli *cli, GError **error);

typedef struct {
    Profile *profile; /* named */
    GBytes *content;  /* for a file, in place of the pprof form; or NULL */
    Symbolizer *symbolizer;
    const char *name;   /* in the store's list */
    const char *viewer; /* the command that shows it: "report" */
} Recording;

/* Prints the command that shows it. One that cannot go where it should goes to a temporary file. */
bool destination_save(const Destination *destination, Cli *cli, const Recording *recording,
                      GError **error);

/* The command after `--`, as it is recorded. */
ChildOptions recording_command(const Cli *cli);

/*
 * Catches interrupts, which end the recording but must not cut its naming short. So the symbolizer
 * gets a monitor of its own in `uninterrupted`, which must outlive it.
 */
Symbolizer *recording_begin(Cli *cli, Monitor *uninterrupted);

/* Ends `child`, which may be NULL, if it still runs. The status to exit with, or CLI_ERROR. */
int recording_finish_command(Child *child, RecorderStop stop, GError **error);
