/*
 * What JIT naming must know of processes: which program each ran when, which jitdump file it
 * mapped, and whose code it inherited by a fork. Changes must come in time order.
 */
#pragma once

#include "events/records.h"

#include <glib.h>

/* A chain of forks is followed this far up. */
enum { MAX_ANCESTORS = 32 };

/* One run of one program: a fork or an exec starts another. Counted by references. */
typedef struct ProcessRun ProcessRun;
struct ProcessRun {
    uint32_t pid;
    uint64_t since;     /* 0 if it was running before the recording */
    ProcessRun *parent; /* that it was forked from, or NULL */
    unsigned ancestors;
    char *program;   /* as the kernel names it, or NULL */
    char *dump_path; /* or NULL */
    void *state;     /* the lineage's owner's */
    GDestroyNotify free_state;
};

ProcessRun *process_run_ref(ProcessRun *run);
void process_run_unref(ProcessRun *run);

/* For a fork that was not seen. */
void process_run_set_parent(ProcessRun *run, ProcessRun *parent);

typedef struct Lineage Lineage;

/* Without history, only the last run of each pid is kept. */
Lineage *lineage_new(bool keeps_history);
void lineage_free(Lineage *lineage);

/* Returns the run if the change was its mapping of a jitdump file; else NULL. */
ProcessRun *lineage_apply(Lineage *lineage, const Change *change);

/* Never NULL. `until` is set to the last time for which the answer holds, and may be NULL. */
ProcessRun *lineage_run_at(Lineage *lineage, uint32_t pid, uint64_t time, uint64_t *until);

size_t lineage_count(const Lineage *lineage);

/* For a live recording: forgets the processes that have ended. */
void lineage_forget_ended(Lineage *lineage);
