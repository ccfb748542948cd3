/* A host and a candidate that a worker has published. */
#pragma once

#include "daemon/decide/round.h"
#include "store/jobs.h"

/*
 * Deploys the job's candidate if it is this host's turn and its own hook agrees. Sets `is_open`,
 * and saves the state, unless the host is finished with this candidate, one way or the other.
 */
bool offer_consider(Round *round, HotBinary *binary, const FleetJob *job, bool *is_open,
                    GError **error);

void offer_leave_to_a_person(TrackedBinary *tracked, const FleetJob *job, const char *why);
