/* One run of a command against a stand-in, with its output kept aside. */
#pragma once

#include "trial/stand_in.h"

typedef struct {
    ChildOptions child; /* the streams and `hold` are set here */
    const char *input;  /* a file for standard input, or NULL */
    const char *folder; /* for the nameless files that hold the output */
} TrialCommand;

typedef struct {
    ChildResult result; /* after trial_wait() */
    bool opened;        /* likewise: the stand-in was opened */
    bool flooded;       /* likewise: it was killed for printing too much */

    ChildOptions options; /* ready for child_start() */
    StandIn *stand_in;
    Child *child;
    int input, output, errors;
} Trial;

/* Starts nothing yet. With no stand-in, the command meets the installed files. */
Trial *trial_new(const TrialCommand *command, StandIn *stand_in, GError **error);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Starts the command held; child_release() lets it go. */
bool trial_hold(Trial *trial, GError **error);
bool trial_wait(Trial *trial, const Monitor *monitor, GError **error);

/* All of the above. */
Trial *trial_run(const TrialCommand *command, StandIn *stand_in, const Monitor *monitor,
                 GError **error);

char *trial_output_hash(const Trial *trial, GError **error);

/* Whether it ended by a signal or at a limit, and so gave no answer. */
bool trial_was_cut_short(const Trial *trial);

/* "exited with status 1", followed by the last line of its standard error. */
char *trial_describe(const Trial *trial);

/* The end of what was written to the file `fd`, as text. */
char *output_tail(int fd, size_t most_bytes);
