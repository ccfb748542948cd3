/* What the store is told of a ticket: the events, the bar, and the path's state. */
#pragma once

#include "daemon/config.h"
#include "daemon/watch/ticket.h"

/* All that has happened so far. The store ignores what it has heard before. */
bool report_ticket(Store *store, const Config *config, const Ticket *ticket, GError **error);

/* That its rollback fails for now. Other hosts must not wait for that to pass before they stop. */
bool report_stuck_rollback(Store *store, const Config *config, const Ticket *ticket,
                           const GError *cause, GError **error);
