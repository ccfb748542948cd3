/* Profiles of the unmodified programs, which run again and again until there is enough. */
#pragma once

#include "optimize/enough.h"
#include "optimize/testbed.h"

/* ERROR_DENIED or ERROR_UNSUPPORTED where this machine cannot take such a profile. */
Profile *train_by_recording(const Testbed *testbed, Members members, LayoutBasis basis,
                            GError **error);
