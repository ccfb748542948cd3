/* The code of functions that a profile carries with it. */
#pragma once

#include "profile/profile.h"

/* An entry of `profile->code`; NULL for ID_NONE. */
const FunctionCode *stored_code_at(const Profile *profile, uint32_t index);

/* The entry that covers a location, or NULL. */
const FunctionCode *stored_code_find(const Profile *profile, LocationId id);

/* Gives a line, from the code that the profile holds, to each named location that has none. */
void stored_code_add_lines(Profile *profile);

/* The entry of `code->source` that is in force at `offset`, or NULL. */
const SourceLine *function_code_line_at(const FunctionCode *code, uint64_t offset);

/* A location that has a function's name and nothing more. */
static inline bool location_lacks_line(const Profile *profile, LocationId location)
{
    size_t count;
    const Frame *frames = profile_frames(profile, location, &count);
    return count == 1 && !frames[0].file && !frames[0].line;
}
