#include "base/usage.h"

#include "base/clock.h"

#include <glib.h>
#include <unistd.h>

double own_cpu_seconds(void)
{
    return (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SECOND;
}

uint64_t own_resident_bytes(void)
{
    g_autofree char *sizes = NULL;
    g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL);
    const char *resident = sizes ? strchr(sizes, ' ') : NULL;
    return resident ? g_ascii_strtoull(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}
