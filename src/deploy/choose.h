/* Which stored attempts a user means, who names installed files. */
#pragma once

#include "base/monitor.h"
#include "store/attempts.h"

/* The newest accepted candidate that was made from the file at `path` and is not barred. */
Attempt *deploy_choose_newest(const char *state, Store *store, const char *path,
                              const Monitor *monitor, GError **error);

/* The attempt with this id, which need not have been shown to be faster. */
Attempt *deploy_choose_by_id(Store *store, int64_t id, const Monitor *monitor, GError **error);
