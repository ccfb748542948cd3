/* Answers Prometheus at /metrics, in a thread of its own. */
#pragma once

#include "daemon/context.h"

typedef struct Exporter Exporter;

/* `where` is PORT, for loopback, or ADDRESS:PORT. */
Exporter *exporter_start(Context *context, const char *where, GError **error);
void exporter_free(Exporter *exporter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exporter, exporter_free)
