/* An LNT profile as an INPUT: its percentages become values, and its text becomes stored code. */
#pragma once

#include "formats/lnt/model.h"
#include "profile/profile.h"

/* The part that holds the file itself, with its percentages and text as they were stored. */
#define LNT_PART "lnt"

Profile *lnt_to_profile(LntProfile *lnt, GError **error);
