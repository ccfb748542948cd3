/* A NUMA profile's entries, summed by function, by line and by instruction. */
#pragma once

#include "formats/numaprof/numaprof.h"

typedef struct {
    const NumaSymbol *first; /* instructions come before allocations, each in file order */
    NumaStats sides[NUMA_SIDES];
} NumaSum;

typedef struct {
    GArray *functions;      /* of NumaSum, by name alone as in numaprof */
    GArray *lines;          /* of NumaSum */
    GHashTable *files;      /* path to an array of indexes into `lines` */
    GHashTable *binaries;   /* path to a table from function name to an array of NumaPlace */
    GHashTable *file_names; /* the sets behind hasFile and hasBinary */
    GHashTable *binary_names;
} NumaIndex;

typedef struct {
    const NumaEntry *entry;
    NumaSide side;
} NumaPlace;

NumaIndex *numa_index_new(const NumaProfile *numa);
void numa_index_free(NumaIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaIndex, numa_index_free)

/* Adds to the sum with this key in `sums`, an array of NumaSum; returns whether that is new. */
bool numa_sum_add(GArray *sums, IdTable *keys, const void *key, uint32_t subkey,
                  const NumaSymbol *symbol, NumaPlace place);
