/*
 * Finds the function that a user means, and its part of a profile. Once the index is made, a
 * function costs only what its own samples do, so that every function can be asked for in turn.
 */
#pragma once

#include "base/error.h"
#include "profile/totals.h"

typedef struct FunctionIndex FunctionIndex;

/* Borrows the grouping, which is by function or by line. */
FunctionIndex *function_index_new(const Grouping *grouping);
void function_index_free(FunctionIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionIndex, function_index_free)

/* Borrows the index. */
typedef struct {
    const Grouping *grouping;
    const Amount *wholes; /* of the profile, by metric */
    bool *is_chosen;      /* by GroupId */
    GArray *locations;    /* of LocationId: those in the function, in order */
    GArray *samples;      /* of uint32_t: those with it on their stack, in order */
    size_t binary_count;  /* of the binaries that have such a function */
} FunctionMatch;

/*
 * The functions with exactly that name or, failing that, those that it matches as a filter would.
 * `binary` is a path, or else a file name; NULL is any. The error suggests names that are alike.
 */
FunctionMatch *function_index_find(const FunctionIndex *index, const char *name, const char *binary,
                                   GError **error);
void function_match_free(FunctionMatch *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionMatch, function_match_free)
