/* Where each binary of this machine stands: the deployment journal joined with the daemon's states.
 */
#pragma once

#include "base/monitor.h"
#include "views/table.h"

/* Deployed binaries first. A store that cannot be read costs only the daemon's states. `host` is
 * the name under which it keeps them; NULL is this machine's. */
GPtrArray *status_gather(const char *store_location, const char *host, const Monitor *monitor,
                         GError **error);
/* The same for this machine, without finishing a deployment that was interrupted. */
GPtrArray *status_gather_read_only(const char *store_location, const Monitor *monitor,
                                   GError **error);

Table *status_table(const GPtrArray *binaries);

/* For people: a paragraph a binary, since reasons and evidence are too long for columns. */
char *status_describe(const GPtrArray *binaries);
