/* What this process costs. */
#pragma once

#include <stdint.h>

double own_cpu_seconds(void);
uint64_t own_resident_bytes(void);
