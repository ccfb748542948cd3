/* `numa report`: a NUMA profile's summary and worst places, as data. */
#pragma once

#include "formats/numaprof/numaprof.h"
#include "views/short_paths.h"

/* The ten metrics, folded into what a person asks about. */
typedef struct {
    uint64_t local;
    uint64_t remote;
    uint64_t unpinned; /* numaprof does not say which of the two these are */
    uint64_t first_touches;
} NumaUse;

NumaUse numa_use(const NumaStats *stats);
uint64_t numa_accesses(const NumaUse *use);

/* Of the accesses that are known to be local or remote; NaN if none is. */
double numa_remote_percent(const NumaUse *use);

typedef enum {
    NUMA_FUNCTIONS,
    NUMA_LINES,
    NUMA_ALLOCATION_SITES,
    NUMA_FIRST_TOUCH_LINES,
    NUMA_RANKINGS,
} NumaRanking;

/* Its key in JSON. */
const char *numa_ranking_name(NumaRanking ranking);

typedef struct {
    const NumaSymbol *symbol;
    NumaUse use;
    uint64_t without_address; /* samples */
} NumaRow;

/* Borrows the profile. */
typedef struct {
    const NumaProfile *numa;
    NumaUse total;
    GArray *rankings[NUMA_RANKINGS]; /* of NumaRow, worst first */
    ShortPaths *paths;               /* of its sources and binaries */
} NumaReport;

NumaReport *numa_report_new(const NumaProfile *numa);
void numa_report_free(NumaReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaReport, numa_report_free)

/* "FILE:LINE", or else the binary with an address. */
char *numa_describe_place(const NumaReport *report, const NumaSymbol *symbol);
