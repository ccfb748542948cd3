/* One process of the user's, started against a stand-in, with its output kept aside. */
#pragma once

#include "trial/code_watch.h"
#include "trial/instance_folder.h"
#include "trial/stand_in.h"
#include "trial/write_watch.h"

#include <sched.h>

/* Any pointer but `folder` may be NULL. All must outlive the trial's start. */
typedef struct {
    ChildOptions child; /* `hold` and `prepare` are set here, and so are the streams */
    const char *input;  /* a file for standard input */
    const char *folder; /* for the nameless files that hold the output */
    bool joins_output;  /* standard error goes where standard output does */
    const StandIn *stand_in;
    const InstanceFolder *instance;
    const cpu_set_t *cpus;
    CodeWatch *code_watch;
    const WriteWatch *write_watch;
} TrialCommand;

typedef struct {
    char *command; /* for messages */
    Child *child;
    int output, errors;
    ChildResult result; /* after trial_wait() */
    bool flooded;       /* it was killed for printing too much */
} Trial;

/* Starts the command held; child_release() lets it go. */
Trial *trial_hold(const TrialCommand *command, GError **error);
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Waits up to `seconds`. True once trial_wait() would not block. */
bool trial_poll(Trial *trial, double seconds, const Monitor *monitor);

bool trial_wait(Trial *trial, const Monitor *monitor, GError **error);

/* Holds, releases and waits. */
Trial *trial_run(const TrialCommand *command, const Monitor *monitor, GError **error);

/* Whether it ended by a signal or at a limit, and so gave no answer. */
bool trial_was_cut_short(const Trial *trial);

/* "exited with status 1", followed by the last line of its standard error. */
char *trial_describe(const Trial *trial);

/* The end of what was written to the file `fd`, as text. */
char *output_tail(int fd, size_t most_bytes);

/* The last few lines of its output and errors, as one line. */
char *trial_last_words(const Trial *trial);
