/* The rows of `report`: where a profile's events went. */
#pragma once

#include "profile/calls.h"
#include "profile/totals.h"
#include "store/history/summary.h"
#include "views/function_index.h"
#include "views/table.h"

/* Zero is the default of every field. */
typedef struct {
    GroupingOptions grouping;
    bool sorts_by_total;
    const char *neighbours_of; /* a function, whose callers or callees are then the rows */
    const char *neighbours_in; /* its binary, as for function_index_find() */
    Neighbours neighbours;
} ReportOptions;

/* Borrows the profile. */
typedef struct {
    const Profile *profile;
    ReportOptions options;
    const Grouping *grouping;
    Grouping *own_grouping; /* the same, unless that is borrowed */
    size_t binary_count;    /* of those that have the function `neighbours_of` */
    GArray *rows;           /* of Total, largest first */
    Amount *wholes;         /* by metric */
    bool has_stacks;        /* so that total says more than self */
    CallFigures *calls;     /* by group; NULL unless the profile is a function trace */
} Report;

/* Fails only if `neighbours_of` is not in the profile. */
Report *report_new(const Profile *profile, const ReportOptions *options, GError **error);
/* A function's own rows, and its callers' or callees'. These borrow the match's index. */
Report *report_of_function(const FunctionMatch *match);
Report *report_of_neighbours(const FunctionMatch *match, Neighbours which);
/* The rows of report_new() from the store's roll-ups, which it borrows. They know no callers. */
Report *report_from_summary(const Summary *summary, const ReportOptions *options);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

typedef struct {
    MetricId metric;    /* or ID_NONE for all */
    size_t limit;       /* or 0 */
    const char *search; /* only names that hold this, in any letter case; or NULL */
    bool for_people;
} RowChoice;

/* `left_out`, which may be NULL, gets the number of rows past the limit. */
Table *report_table(const Report *report, const RowChoice *choice, size_t *left_out);

/* "function", "binary", "line", "thread" or "event"; NULL is "function". */
bool report_parse_by(const char *name, GroupBy *by, GError **error);

/* "cpu-clock: 1.20 s in 4,800 samples" */
char *report_describe_metric(const Metric *metric, const Amount *whole);
