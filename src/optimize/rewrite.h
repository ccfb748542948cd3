/* From an original and its profile to a candidate. It runs no workload and knows no store. */
#pragma once

#include "optimize/bolt_run.h"

typedef enum {
    TRAINING_ADDRESS_PAIRS, /* branches and ranges by address */
    TRAINING_BRANCH_COUNTS, /* branches by function and offset */
    TRAINING_SAMPLES,
} TrainingFormat;

typedef struct {
    TrainingFormat format;
    GBytes *content;
    /* For address pairs: the earlier candidate that they were recorded from; NULL: the original. */
    const char *optimized;
} TrainingFile;

/* Any string may be NULL. They live as long as the rewriter. */
typedef struct {
    const char *candidate;        /* a file in the rewriter's folder */
    bool checked;                 /* it was shown to do what the original does, on every path */
    const char *unchecked_reason; /* else why not, as a phrase */
    const char *moved_summary;    /* one phrase: how much moved, and how much was checked */
    const char *moved;            /* lines: what moved, what stayed and why, weighted by time */
    const char *bolt_version;
    const char *bolt_flags;
    const char *log;
    const char *dyno_stats;
} Rewrite;

typedef struct Rewriter Rewriter;

/*
 * `original` is a private copy in `folder`, which is the rewriter's to fill and the caller's to
 * remove; `options->user` can read both. `name` is for messages. Fails if there is no BOLT.
 */
Rewriter *rewriter_new(const char *name, const char *original, const char *folder,
                       const BoltOptions *options, const Monitor *monitor, GError **error);
void rewriter_free(Rewriter *rewriter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rewriter, rewriter_free)

/*
 * A copy that writes its branch counts into `counts_folder` when it exits: to one file, or to one
 * for each process. Errors: as below.
 */
char *rewriter_instrument(Rewriter *rewriter, const char *counts_folder, bool per_process,
                          GError **error);

/*
 * ERROR_LIMIT and ERROR_UNSUPPORTED are about this binary, and `rewrite` then has the log. Other
 * errors say nothing about it.
 */
bool rewriter_rewrite(Rewriter *rewriter, const TrainingFile *training, Rewrite *rewrite,
                      GError **error);
