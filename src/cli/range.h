/* The store as an INPUT: `store:ID`, and ranges of its history with the options that name them. */
#pragma once

#include "cli/cli.h"
#include "store/history.h"

#define STORE_PREFIX "store:"

/* The range that the options give, and the stretch of the same length before it. */
#define OPERAND_RANGE STORE_PREFIX
#define OPERAND_BEFORE STORE_PREFIX "before"

enum { RANGE_OPTION_COUNT = 4 };

typedef struct {
    char *since;
    char *until;
    char *host;
    char *service;
    int64_t now_ns; /* fixed at first use, so that two ranges meet exactly */
    GOptionEntry entries[RANGE_OPTION_COUNT + 1];
} Range;

void range_clear(Range *range);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Range, range_clear)

/* For cli_parse(). Valid as long as `range`. */
const GOptionEntry *range_options(Range *range);

bool range_is_given(const Range *range);

/* `store:`, `store:before` or `store:SINCE..UNTIL`. */
bool operand_is_range(const char *operand);

/* The query that such an operand stands for. It borrows from `range`. */
bool range_query(Range *range, const char *operand, HistoryQuery *query, GError **error);

/* Loads any operand that starts with STORE_PREFIX. */
Profile *range_load(Range *range, Cli *cli, const char *operand, bool with_code, GError **error);

/* Loads a range with its branches. */
Profile *range_load_branches(Range *range, Cli *cli, const char *operand, GError **error);

Summary *range_summarize(Range *range, Cli *cli, const char *operand, GroupBy by,
                         const Filter *filter, GError **error);
