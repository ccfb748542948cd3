/*
 * Child processes, run without a shell. Each command runs under a small supervisor process that
 * times it and ends everything that it started (daemons too) when it exits, when its time is up,
 * when the Child is freed, or when this process dies.
 */
#pragma once

#include "base/monitor.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uid_t uid;
    gid_t gid;
} ChildUser;

/* Zero is the default of every field. */
typedef struct {
    char *const *argv;   /* argv[0] is looked up on PATH */
    const char *program; /* the file to run, if that is not argv[0] */
    char *const *envp;
    const char *directory;
    int input_fd;          /* default: /dev/null */
    int output_fd;         /* default: /dev/null */
    int error_fd;          /* default: /dev/null */
    double time_limit;     /* seconds */
    uint64_t memory_limit; /* bytes of private writable memory, for each process */
    int nice;
    bool pin; /* run only on `cpu` */
    int cpu;
    const ChildUser *user; /* root only: become this user, with no supplementary groups */
    /* Stays in our process group and reads our standard input, so that it can use the terminal. */
    bool foreground;
    /* Nothing is ended but by child_kill() or a time limit: it may outlive its parent and us. */
    bool independent;
    /* After an exit with status 0 it lasts as long as what it started, whose last gives the status.
     */
    bool may_daemonize;
    /* Unless zero: child_stop(), child_free() and our death send SIGTERM, and wait this long. */
    double stop_seconds;
    /* Stays open in the supervisor until nothing of the command is left. */
    int guard_fd;
    /* Waits before exec for child_release(), so that its pid can be put to use first. */
    bool hold;
    /* Runs in the new process before it changes user; returns false with errno set. */
    bool (*prepare)(const void *data);
    const void *prepare_data;
} ChildOptions;

typedef struct {
    int status; /* as from wait() */
    bool timed_out;
    bool left_processes; /* of an `independent` command: something that it started still runs */
    double wall_seconds;
    double cpu_seconds;  /* user and system, of the command and all that it started */
    uint64_t peak_bytes; /* resident, of the largest process */
} ChildResult;

typedef struct Child Child;

Child *child_start(const ChildOptions *options, GError **error);
void child_free(Child *child);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)

pid_t child_pid(const Child *child);

/* All that the command starts descends from this process, daemons too. */
pid_t child_supervisor_pid(const Child *child);

/* Lets a held child go on; fails if its program cannot be started. */
bool child_release(Child *child, GError **error);

/* Readable once child_wait() would not block. */
int child_done_fd(const Child *child);

/* Sends a signal to the command's own process, unless it has ended. */
void child_signal(Child *child, int signal_number);

/* Ends the command and all that it started; child_wait() still gives the result. */
void child_kill(Child *child);

/* The same, after SIGTERM and up to `stop_seconds`. */
void child_stop(Child *child);

/* Waits for the end. A command that fails is a result; only cancellation and faults are errors. */
bool child_wait(Child *child, const Monitor *monitor, ChildResult *result, GError **error);

bool child_run(const ChildOptions *options, const Monitor *monitor, ChildResult *result,
               GError **error);

/* Runs the command and returns its standard output; and its standard error, unless that is set. */
GBytes *child_capture(const ChildOptions *options, const Monitor *monitor, ChildResult *result,
                      GError **error);

/* Whether `prepare` succeeds in a new process. No command is run. */
bool child_can_prepare(bool (*prepare)(const void *data), const void *data);

bool child_succeeded(const ChildResult *result);

/* The status as a shell gives it: 128 plus the number of a fatal signal. */
int child_exit_code(const ChildResult *result);

/* "exited with status 1", "was killed by SIGSEGV" or "ran out of time". */
char *child_describe(const ChildResult *result);
