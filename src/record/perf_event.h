/* Opening one perf event, and explaining why the kernel refuses. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

/* The system call, with close-on-exec; -1 with errno set. */
int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

/* Whether the kernel takes this event for our own process; errno says why not. */
bool perf_event_is_accepted(const struct perf_event_attr *attr);

/* A disabled software event (PERF_COUNT_SW_...) on CLOCK_MONOTONIC, with thread ids and times. */
struct perf_event_attr perf_event_software(uint64_t config);

/*
 * Drops from `attr` what this kernel is too old for (counts of lost samples, build ids, cgroup ids)
 * and, where this user may not see it, kernel code. Fails if it is refused even so.
 */
bool perf_event_fit(struct perf_event_attr *attr, GError **error);

typedef enum {
    SCOPE_OWN_PROCESS,
    SCOPE_OTHER_PROCESS,
    SCOPE_CPU, /* a cgroup or the machine */
} EventScope;

/* Turns the errno of perf_event_open() into an error that names the remedy. Returns false. */
bool perf_event_explain(EventScope scope, GError **error);

/* The number in /proc/sys/kernel/NAME, or `fallback`. */
int kernel_setting(const char *name, int fallback);
