/* `perfsmith worker`: optimizes what a fleet's hosts ask for, and keeps their history tidy. */
#pragma once

#include "daemon/daemon.h"

/* Until SIGTERM; with `once`, until no job is waiting. */
bool worker_run(const DaemonOptions *options, GError **error);
