/* The executable that a run traces. */
#pragma once

#include "base/error.h"

typedef struct {
    char *hash;           /* the start of its SHA-256 */
    bool is_instrumented; /* built with -pg, -finstrument-functions or the like */
} TracedProgram;

/* Finds `name` as a child that starts in `directory` (or here, for NULL) would. */
TracedProgram *traced_program_find(const char *name, const char *directory, GError **error);
void traced_program_free(TracedProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TracedProgram, traced_program_free)

/* The flags, with "-P ." if without it uftrace would find nothing to trace. */
GStrv traced_program_flags(const TracedProgram *program, char *const *flags);
