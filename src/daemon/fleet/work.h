#pragma once

#include "daemon/context.h"
#include "store/jobs.h"

/*
 * Takes a claimed job to its verdict, renewing the lease meanwhile. One that cannot be done here
 * goes back into the queue.
 */
bool work_on_job(Context *context, Store *store, const FleetJob *job, GError **error);
