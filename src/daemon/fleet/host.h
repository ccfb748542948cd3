/*
 * A daemon's part in a fleet. It optimizes nothing itself: it asks the workers, and takes what they
 * publish through its own hook and its turn in the rollout.
 */
#pragma once

#include "daemon/decide/round.h"

/* Takes the binary one step on, and saves its state. */
bool fleet_advance(Round *round, HotBinary *binary, GError **error);
