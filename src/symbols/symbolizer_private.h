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

/* What symbolizer_capture_code() kept of binary_built_by_ns() for this module, or 0. */
int64_t kept_build_time(const Profile *profile, const Module *module);
