#include "profile/fraction.h"

#include <glib.h>

static const Fraction FRACTIONS[] = {
    {"thousandths", 1000},
    {"millionths", 1000000},
    {"billionths", 1000000000},
};

Fraction fraction_for(double smallest)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(FRACTIONS) && smallest * (double)FRACTIONS[i].parts < 1)
        i++;
    return FRACTIONS[i];
}

uint64_t fraction_parts(const char *metric)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FRACTIONS); i++) {
        if (g_str_equal(metric, FRACTIONS[i].name))
            return FRACTIONS[i].parts;
    }
    return g_str_equal(metric, "samples");
}
