/* The daemon: records in windows, keeps the history, optimizes, deploys and backs out. */
#pragma once

#include "daemon/context.h"

typedef struct {
    const char *config_path;
    const char *store; /* in place of the configuration's; may be NULL */
    bool once;         /* record for one round, act on it, and end */
    LogSink log;
} DaemonOptions;

/* Until SIGTERM or SIGINT; SIGHUP reloads the configuration. Call it before starting any thread. */
bool daemon_run(const DaemonOptions *options, GError **error);
