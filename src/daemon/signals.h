/* SIGTERM and SIGINT stop the daemon, and SIGHUP reloads its configuration. */
#pragma once

#include "daemon/context.h"

typedef struct Signals Signals;

/* From here on they wait to be served. Threads that start later inherit that. */
Signals *signals_catch(GError **error);
void signals_free(Signals *signals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Signals, signals_free)

/* In a thread of its own, since every other may be busy for minutes. */
void signals_serve(Signals *signals, Context *context);

/* Also stops the context. */
void signals_stop_serving(Signals *signals);
