/* Advice for stacks that show an interpreter's own functions, and not those of its scripts. */
#pragma once

#include "base/monitor.h"
#include "profile/profile.h"

/* The profile must be named. */
void interpreters_advise(const Profile *profile, const Monitor *monitor);
