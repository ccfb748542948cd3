/*
 * One location for all addresses of a function, for views that look no closer. A large program
 * then has a tenth of the locations and stacks, and they stay in the processor's cache.
 */
#pragma once

#include "symbols/symbolizer.h"

typedef struct FunctionPlaces FunctionPlaces;

/* Both must outlive it. */
FunctionPlaces *function_places_new(Symbolizer *symbolizer, Profile *profile);
void function_places_free(FunctionPlaces *places);

/* As profile_add_location(), but the result may be another place in the function, and named. */
LocationId function_places_add(FunctionPlaces *places, ModuleId module, uint64_t offset);

/* Likewise for profile_add_locations(). */
void function_places_add_all(FunctionPlaces *places, const Location *locations, size_t count,
                             LocationId *ids);
