/* The two stored forms of an LNT profile. Others use them through lnt.h. */
#pragma once

#include "base/monitor.h"
#include "formats/lnt/model.h"

/* The sections of version 2, in their order. */
enum {
    SECTION_HEADER,
    SECTION_COUNTER_NAMES,
    SECTION_TOTALS,
    SECTION_FIRST_OF_CODE,
    SECTION_TEXT_POOL = SECTION_FIRST_OF_CODE + LNT_TEXT_POOL,
    SECTION_FUNCTIONS,
    SECTION_COUNT,
};

LntProfile *lnt_v1_read(GBytes *content, GError **error);
LntProfile *lnt_v2_read(GBytes *content, GError **error);

/* Fills a function's instructions, if it came from version 2 and that has not been done. */
bool lnt_load_code(LntProfile *profile, LntFunction *function, GError **error);

/* Both need all code loaded; version 2 also needs interned texts. */
GBytes *lnt_v1_write(const LntProfile *profile);
GBytes *lnt_v2_write(const LntProfile *profile, const Monitor *monitor, GError **error);
