/* What is done at each stage of a ticket. Every stage can be repeated after a kill. */
#pragma once

#include "daemon/context.h"
#include "daemon/watch/ticket.h"

/* Until the ticket is done or the daemon stops; with `once`, also until it would have to wait. */
void stages_run(Context *context, Ticket *ticket, bool once);
