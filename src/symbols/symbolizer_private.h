/* What the files of this folder share behind symbolizer.h. */
#pragma once

#include "symbols/files/binary_cache.h"
#include "symbols/kernel/kernel.h"

struct Symbolizer {
    Search *search;
    BinaryCache *binaries;
    KernelNames *kernel;
};

/*
 * The binary of one of a profile's modules, as a new reference; or NULL. Where no build id can
 * vouch for the file, the profile's facts must at least allow it.
 */
Binary *symbolizer_binary_of(Symbolizer *symbolizer, const Profile *profile, ModuleId id);

/* Some of a profile's locations, sorted by module. */
typedef struct {
    LocationId *locations;
    uint32_t *starts; /* by module, and one more for the end */
} LocationsByModule;

/* `is_wanted` has one entry for each location. */
LocationsByModule locations_by_module(const Profile *profile, const bool *is_wanted);
void locations_by_module_clear(LocationsByModule *groups);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LocationsByModule, locations_by_module_clear)

/* Gives a line, from the code that the profile holds, to each named location that has none. */
void add_lines_from_stored_code(Profile *profile);

/* The entry of `code->source` that is in force at `offset`, or NULL. */
const SourceLine *function_code_line_at(const FunctionCode *code, uint64_t offset);

/* A location that has a function's name and nothing more. */
static inline bool location_lacks_line(const Profile *profile, LocationId location)
{
    size_t count;
    const Frame *frames = profile_frames(profile, location, &count);
    return count == 1 && !frames[0].file && !frames[0].line;
}
