/* Values as people read them. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    char text[32];
} QuantityText;

/* "1.24 s", "3.50 MiB" or "12,345", by the metric's unit. */
QuantityText quantity_text(uint64_t value, const char *unit);

/* "1,234,567" */
QuantityText count_text(uint64_t count);

/* 0 when `whole` is 0. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
