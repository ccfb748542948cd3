/* From an original and its profile to a checked candidate. It runs no workload and knows no store.
 */
#pragma once

#include "formats/bolt/code_profile.h"
#include "rewrite/bolt/run.h"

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
 *
 * Of the errors of the functions below, ERROR_LIMIT and ERROR_UNSUPPORTED are about this binary.
 * The others say nothing about it.
 */
Rewriter *rewriter_new(const char *name, const char *original, const char *folder,
                       const BoltOptions *options, const Monitor *monitor, GError **error);
void rewriter_free(Rewriter *rewriter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rewriter, rewriter_free)

/* Why a candidate that is made with these options cannot be checked, as a phrase; or NULL. */
const char *rewriter_why_unchecked(const BoltOptions *options);

/* A copy that counts its branches in `counts_folder`, an empty folder that it can reach. */
char *rewriter_instrument(Rewriter *rewriter, const char *counts_folder, GError **error);

/* What all runs of that copy have counted so far. */
CodeProfile *rewriter_read_counts(Rewriter *rewriter, const char *counts_folder, GError **error);

/*
 * Lays out by the branches or, without any, by the samples. The profile is of the original, or of
 * `optimized`, which BOLT alone made, if that is given. `rewrite` has the log in either case.
 */
bool rewriter_rewrite(Rewriter *rewriter, const CodeProfile *profile, const ElfFile *optimized,
                      Rewrite *rewrite, GError **error);
