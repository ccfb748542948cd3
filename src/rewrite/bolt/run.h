/* Running llvm-bolt under limits, and around the functions that it chokes on. */
#pragma once

#include "base/child.h"
#include "rewrite/bolt/program.h"

/* Zero is the default of every field. */
typedef struct {
    const char *program;      /* default: PERFSMITH_BOLT, Debian's newest, or the one on PATH */
    char *const *extra_flags; /* after ours, and in place of ours of the same name */
    double time_limit;        /* seconds for one run; default: 30 minutes */
    uint64_t memory_limit;    /* default: three quarters of the machine's */
    const ChildUser *user;    /* who runs it */
    int nice;
} BoltOptions;

/* The runs of BOLT on one file. */
typedef struct {
    BoltOptions options;
    const Monitor *monitor;
    BoltProgram *program;
    char *folder;
    char *work; /* the part of `folder` in which BOLT may write */
    GString *log;
    char *flags;                  /* of the last run that laid out code, without its profile */
    char *dyno_stats;             /* of that run */
    GPtrArray *skipped_functions; /* that BOLT has choked on */
} Bolt;

/* Makes the work folder in `folder`, and finds the program. Clear `bolt` in either case. */
bool bolt_init(Bolt *bolt, const char *folder, const BoltOptions *options, const Monitor *monitor,
               GError **error);
void bolt_clear(Bolt *bolt);

/* Writes a file of the folder that BOLT and the workload may read and run. Returns its path. */
char *bolt_put_file(const Bolt *bolt, const char *name, GBytes *content, GError **error);
char *bolt_put_copy(const Bolt *bolt, const char *name, const char *from, GError **error);

typedef struct {
    const char *program; /* default: the one of `bolt` */
    const char *input;
    const char *output; /* the name of a file in the work folder */
    char *const *flags;
} BoltRun;

/*
 * Returns the output's path, and in `log`, which may be NULL, the messages of the run that made
 * it. Every run's messages are added to `bolt->log`. Fails with ERROR_LIMIT when BOLT ran out of
 * time or memory, and with ERROR_UNSUPPORTED when it could not do the work.
 */
char *bolt_run(Bolt *bolt, const BoltRun *run, char **log, GError **error);
