/*
 * A numaprof profile: counts of memory accesses by thread, instruction and allocation site. Our own
 * NUMA recordings are the same JSON with samples in place of counts. docs/numa.md has the format.
 */
#pragma once

#include "base/json.h"
#include "base/monitor.h"
#include "profile/profile.h"
#include "symbols/recorded_run.h"

/* The part of a Profile that holds the whole JSON text. */
#define NUMA_PART "numaprof"
#define NUMA_UNKNOWN "??"

enum { NUMA_MAX_NODES = 1024, NUMA_MAX_STACK = 3 };

typedef enum {
    NUMA_FIRST_TOUCH,
    NUMA_UNPINNED_FIRST_TOUCH,
    NUMA_UNPINNED_PAGE,
    NUMA_UNPINNED_THREAD,
    NUMA_UNPINNED_BOTH,
    NUMA_LOCAL,
    NUMA_REMOTE,
    NUMA_LOCAL_MCDRAM,
    NUMA_REMOTE_MCDRAM,
    NUMA_NON_ALLOC, /* overlaps the others */
    NUMA_METRICS,
} NumaMetric;

extern const char *const numa_metric_names[NUMA_METRICS];

typedef struct {
    uint64_t of[NUMA_METRICS];
} NumaStats;

/* As an object with the counts that are not zero. */
void numa_stats_write(Json *json, const char *key, const NumaStats *stats);

/* Strings are interned, paths normalised, and NUMA_UNKNOWN stands for what is not known. */
typedef struct {
    uint64_t address;
    const char *function;
    const char *file;
    const char *binary;
    uint32_t line;
    bool has_line;
    bool has_file; /* the file gave one, if only "??" */
} NumaSymbol;

typedef struct {
    NumaStats stats;
    uint32_t stack[NUMA_MAX_STACK]; /* indexes of symbols, leaf first */
    uint32_t depth;
} NumaEntry;

typedef enum { NUMA_ACCESS_SIDE, NUMA_ALLOC_SIDE, NUMA_SIDES } NumaSide;

typedef struct {
    NumaStats stats;
    int node; /* -1 if not pinned */
} NumaThread;

typedef struct {
    uint64_t lower;
    uint64_t upper;
    uint64_t offset;
    const char *file;
    uint64_t base;        /* an address minus this is a link-time address */
    uint64_t stored_base; /* what numaprof subtracts */
} NumaMapping;

/* Samples at one instruction whose data address could not be recovered. */
typedef struct {
    uint32_t symbol;
    uint64_t count;
} NumaUnrecovered;

/* Only in our own recordings; `frequency` is 0 in numaprof's. */
typedef struct {
    uint64_t frequency;
    uint64_t samples;         /* all of them: those in the metrics, and these three */
    uint64_t without_address; /* no data address could be recovered */
    uint64_t without_node;    /* the page was gone when its node was asked for */
    uint64_t on_stack;
    uint64_t lost_records;
    uint64_t lost_allocations;
} NumaSampling;

typedef struct {
    /* JSON text, as the file has it. */
    char *infos;
    char *topology;
    char *thread_infos;

    const char *command;
    const char *host;
    const char *date;
    size_t node_count;
    uint64_t *peak_pages; /* by node */
    uint64_t *matrix;  /* thread's node plus one (0: not pinned), times node_count, plus page's */
    GArray *distances; /* of uint64_t */
    GArray *threads;   /* of NumaThread */
    NumaStats total;   /* of the threads */
    NumaSampling sampling;

    GArray *symbols;             /* of NumaSymbol */
    GArray *entries[NUMA_SIDES]; /* of NumaEntry, in file order */
    GArray *unrecovered;         /* of NumaUnrecovered */
    GArray *mappings;            /* of NumaMapping, by address */
    GHashTable *build_ids;       /* by path */
    GStringChunk *strings;
} NumaProfile;

bool numa_recognise(GBytes *content);

/* An error names the key that is wrong. */
NumaProfile *numa_parse(GBytes *content, const Monitor *monitor, GError **error);
void numa_profile_free(NumaProfile *numa);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaProfile, numa_profile_free)

/* From the NUMA_PART of a profile; ERROR_UNSUPPORTED if it has none. */
NumaProfile *numa_of_profile(const Profile *profile, const Monitor *monitor, GError **error);

/* The same counts as metrics, with `content`, which `numa` was parsed from, as the NUMA_PART. */
Profile *numa_to_profile(const NumaProfile *numa, GBytes *content);

RecordedRun numa_recorded_run(const NumaProfile *numa);

/* A profile of one symbol's location and the facts of the run, for finding its binary. */
Profile *numa_profile_of_symbol(const NumaProfile *numa, uint32_t index);

/* The mapping of a file that holds this run-time address, or NULL. */
const NumaMapping *numa_find_mapping(const NumaProfile *numa, uint64_t address);

/* Without ".", ".." and doubled slashes; no file is looked at. */
char *numa_normalise_path(const char *path);

static inline void numa_stats_add(NumaStats *sum, const NumaStats *more)
{
    for (size_t i = 0; i < NUMA_METRICS; i++)
        sum->of[i] = saturating_add(sum->of[i], more->of[i]);
}

static inline const NumaSymbol *numa_symbol(const NumaProfile *numa, uint32_t index)
{
    return &g_array_index(numa->symbols, NumaSymbol, index);
}

static inline const NumaEntry *numa_entry(const NumaProfile *numa, NumaSide side, size_t index)
{
    return &g_array_index(numa->entries[side], NumaEntry, index);
}
