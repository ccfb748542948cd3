/* Keeps what a monitor says, so that the pages can show it too. Any thread may use it. */
#pragma once

#include "base/monitor.h"

typedef struct WarningLog WarningLog;

/* Listens in on the monitor's warnings and notes until it is freed. The monitor gives them still.
 */
WarningLog *warning_log_new(Monitor *monitor);
void warning_log_free(WarningLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WarningLog, warning_log_free)

/* How many there have been. */
size_t warning_log_count(WarningLog *log);

/* Adds a copy to `texts`, which frees its items, unless it has that text. */
void warning_list_add(GPtrArray *texts, const char *text);

/* The same for the log's texts from number `first` on. */
void warning_log_copy(WarningLog *log, size_t first, GPtrArray *texts);
