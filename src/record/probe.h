/* What this machine and this user can record, found by trying. */
#pragma once

#include "base/error.h"

#define PARANOID_UNKNOWN G_MININT

typedef struct {
    bool allowed;         /* may sample a command of one's own */
    bool kernel_allowed;  /* kernel code too */
    bool machine_allowed; /* a cgroup or the whole machine too */
    bool has_pmu;         /* can sample cycles */
    bool has_lbr;         /* can sample the hardware's branch stack */
    int paranoid;         /* kernel.perf_event_paranoid, or PARANOID_UNKNOWN */
} PerfSupport;

/* Always fills `support`. Fails when nothing is allowed, with the cause and the remedy. */
bool perf_support_probe(PerfSupport *support, GError **error);
