/* What llvm-bolt's messages say. Its exit status alone proves little. */
#pragma once

#include <glib.h>

/* The first line that reports an error or a crash, or NULL. */
char *bolt_log_error(const char *log);

/* The function that an error names, as BOLT calls it, or NULL. */
char *bolt_log_culprit(const char *log);

/* How many functions got a profile. */
unsigned bolt_log_profiled_functions(const char *log);

/* The block of -dyno-stats, or NULL. */
char *bolt_log_dyno_stats(const char *log);
