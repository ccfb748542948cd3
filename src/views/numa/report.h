/* `numa report`: a NUMA profile's summary, worst places and findings, as data. */
#pragma once

#include "formats/numaprof/numaprof.h"
#include "views/table.h"

/* The ten metrics, folded into what a person asks about. */
typedef struct {
    uint64_t local;
    uint64_t remote;
    uint64_t unpinned; /* numaprof does not say which of the two these are */
    uint64_t first_touches;
} NumaTally;

NumaTally numa_tally(const NumaStats *stats);
uint64_t numa_accesses(const NumaTally *tally);

/* Of the accesses that are known to be local or remote; NaN if none is. */
double numa_remote_percent(const NumaTally *tally);

typedef enum {
    NUMA_FUNCTIONS,
    NUMA_LINES,
    NUMA_ALLOCATION_SITES,
    NUMA_FIRST_TOUCH_LINES,
    NUMA_RANKINGS,
} NumaRanking;

typedef struct {
    const NumaSymbol *symbol;
    NumaTally tally;
    uint64_t without_address; /* samples */
} NumaRow;

typedef struct {
    const char
        *kind; /* "first-touch", "remote", "unpinned", "one-node", "unknown-addresses", "lost" */
    char *text;
    const char *remedy;
} NumaFinding;

/* Borrows the profile. */
typedef struct {
    const NumaProfile *numa;
    NumaTally total;
    GArray *rankings[NUMA_RANKINGS]; /* of NumaRow, worst first */
    GArray *findings;                /* of NumaFinding */
} NumaReport;

NumaReport *numa_report_new(const NumaProfile *numa);
void numa_report_free(NumaReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NumaReport, numa_report_free)

/* At most `limit` rows of each ranking; 0 for all. CSV has only the rankings. */
void numa_report_render(const NumaReport *report, TableFormat format, size_t limit, GString *out);

/* Fills `findings` from the rest. */
void numa_report_find(NumaReport *report);

/* "FILE:LINE", or else the function or the binary with an address. */
char *numa_describe_place(const NumaProfile *numa, const NumaSymbol *symbol);
