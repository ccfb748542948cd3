/* perf's names for events. */
#pragma once

#include <linux/perf_event.h>

/* The name that perf makes up from an event's attributes. */
char *event_name_from_attr(const struct perf_event_attr *attr);

/*
 * On a hybrid CPU perf opens an event once for each kind of core, and puts the kind in its name.
 * This is the name without it: "cycles:u" for "cpu_atom/cycles/u". Other names are copied.
 */
char *event_name_for_all_cores(const char *name);
