/* The body of a fuzz target whose seeds choose the format. */
#pragma once

#include "formats/format.h"

static inline int read_and_fold(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    g_autoptr(Profile) profile = format_read(&(Source){"input", .bytes = content}, NULL);
    if (profile)
        g_bytes_unref(format_find_writer("folded", NULL)->write(&(Export){profile}, NULL));
    return 0;
}
