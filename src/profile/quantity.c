#include "profile/quantity.h"

#include <inttypes.h>
#include <stdio.h>

QuantityText count_text(uint64_t count)
{
    QuantityText digits;
    QuantityText grouped = {0};
    int length = snprintf(digits.text, sizeof digits.text, "%" PRIu64, count);
    char *at = grouped.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits.text[i];
    }
    return grouped;
}

static QuantityText scaled_text(uint64_t value, double step, const char *const *suffixes)
{
    double scaled = (double)value;
    size_t index = 0;
    for (; scaled >= 999.5 && suffixes[index + 1]; index++)
        scaled /= step;
    int decimals = index == 0 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    QuantityText result;
    snprintf(result.text, sizeof result.text, "%.*f%s", decimals, scaled, suffixes[index]);
    return result;
}

QuantityText quantity_text(uint64_t value, const char *unit)
{
    static const char *const times[] = {" ns", " us", " ms", " s", NULL};
    static const char *const sizes[] = {" B", " KiB", " MiB", " GiB", " TiB", NULL};
    static const char *const counts[] = {"", " k", " M", " G", " T", NULL};
    enum { LONGEST_EXACT_COUNT = 9999999 };
    if (value > 0 && g_str_equal(unit, "nanoseconds"))
        return scaled_text(value, 1000, times);
    if (value > 0 && g_str_equal(unit, "bytes"))
        return scaled_text(value, 1024, sizes);
    return value <= LONGEST_EXACT_COUNT ? count_text(value) : scaled_text(value, 1000, counts);
}
