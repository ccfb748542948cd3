/* What `status` would say on the store's other hosts, as far as they have told the store. */
#pragma once

#include "store/store.h"
#include "views/table.h"

/* A row for each host and binary. `host` is the one to show, or NULL for all but this machine. */
Table *remote_status_table(Store *store, const char *host, GError **error);
