/* What `lnt profile` prints: JSON spelled as Python's json.dumps() spells it. */
#pragma once

#include "formats/lnt/model.h"

void lnt_print_totals(const LntProfile *profile, GString *out);
void lnt_print_functions(const LntProfile *profile, bool sort_keys, GString *out);

/* The function's code must be loaded. */
void lnt_print_code(const LntFunction *function, GString *out);
