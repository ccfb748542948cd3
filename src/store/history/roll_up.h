#pragma once

#include "store/store.h"

/* Rolls up every minute, hour and day that is over at `now_ns`. Processes may share the work. */
bool roll_up(Store *store, int64_t now_ns, const Monitor *monitor, GError **error);
