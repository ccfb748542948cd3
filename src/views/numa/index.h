/* A NUMA profile's figures by function, by source file and by binary. */
#pragma once

#include "base/json.h"
#include "formats/numaprof/numaprof.h"

/* What the profile says of one instruction: one side's metrics, or samples without an address. */
typedef struct {
    const NumaSymbol *symbol;
    const NumaStats *stats; /* or NULL */
    NumaSide side;
    uint64_t without_address;
} NumaPlace;

typedef struct {
    const NumaSymbol *first; /* instructions come before allocations, each in file order */
    NumaStats sides[NUMA_SIDES];
    uint64_t without_address;
} NumaSum;

typedef struct {
    GArray *functions;      /* of NumaSum, by name alone as in numaprof */
    GHashTable *files;      /* path to an array of NumaPlace */
    GHashTable *binaries;   /* path to a table from function name to an array of NumaPlace */
    GHashTable *file_names; /* the sets behind hasFile and hasBinary */
    GHashTable *binary_names;
} NumaIndex;

NumaIndex *numa_index_new(const NumaProfile *numa);
void numa_index_free(NumaIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaIndex, numa_index_free)

/* Adds to the sum with this key in `sums`, an array of NumaSum; returns whether that is new. */
bool numa_sum_add(GArray *sums, IdTable *keys, const void *key, uint32_t subkey,
                  const NumaPlace *place);

/* Of NumaSum: the places by line. `places` may be NULL; so may `binary`, for all of them. */
GArray *numa_sum_lines(const GArray *places, const char *binary);

void numa_write_stats(Json *json, const char *key, const NumaStats *stats);

/* Opens the object `key`, and writes its "access", its "alloc" and any "withoutAddress". */
void numa_begin_pair(Json *json, const char *key, const NumaSum *sum);

/* The object `key`, from each line of the source to its pair. `binary` may be NULL. */
void numa_write_lines(Json *json, const char *key, const NumaIndex *index, const char *source,
                      const char *binary);
