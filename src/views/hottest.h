/* The binaries that a range of the history spent most in, each with all its builds together. */
#pragma once

#include "base/json.h"
#include "store/history.h"

/*
 * One object: "events", the chosen "event" and its "unit", "rows" with each binary's latest
 * attempt, and "left_out". Without `event`, one of CPU time is taken if there is one.
 */
bool hottest_write_json(Store *store, const HistoryQuery *query, const char *event, size_t limit,
                        Json *json, GError **error);
