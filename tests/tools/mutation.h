/* Seeded changes of one bit to a rewritten file, each of which changes what it does. */
#pragma once

#include "rewrite/elf/image.h"

typedef enum {
    MUTATE_CODE,
    MUTATE_TABLE,
    MUTATE_PATCH,
    MUTATE_CALL_SITES,
    MUTATE_UNWIND_RULES,
    MUTATION_KINDS,
} MutationKind;

typedef struct Mutator Mutator;

Mutator *mutator_new(const ElfImage *original, const ElfImage *rewritten, GRand *random);
void mutator_free(Mutator *mutator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mutator, mutator_free)

/* The changed file, and in `address` where it was changed; NULL if it has nothing of this kind. */
GBytes *mutator_next(Mutator *mutator, MutationKind kind, uint64_t *address);
