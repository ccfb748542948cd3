/*
 * Other users' files are hostile input, so a confined process parses them (sandbox/confine.h). The
 * caller opens the files and passes their descriptors. The process is this program again: it starts
 * at the first call, and one that dies or hangs is replaced at the next. For one thread at a time.
 */
#pragma once

#include "sandbox/service.h"

typedef struct Sandbox Sandbox;

/* Starts nothing yet. Each call may take `time_limit` seconds. */
Sandbox *sandbox_new(const SandboxService *service, double time_limit);
void sandbox_free(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_free)

/*
 * Runs one of the service's operations. Floating arguments are consumed. The reply has the
 * operation's type, but its content is as untrusted as the files. ERROR_FAILED if the process died
 * or ran out of time.
 */
GVariant *sandbox_call(Sandbox *sandbox, size_t operation, const SandboxRequest *request,
                       GError **error);

/* Ends the process, and with it the service's state. */
void sandbox_reset(Sandbox *sandbox);

/* Adds its use to both sums. Any thread may ask. The CPU time includes earlier processes'. */
void sandbox_add_usage(const Sandbox *sandbox, double *cpu_seconds, uint64_t *resident_bytes);
