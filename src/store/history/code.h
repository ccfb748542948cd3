/* Functions' code, kept once for each build instead of in every profile. */
#pragma once

#include "profile/profile.h"
#include "store/store.h"

/*
 * Stores the profile's code that belongs to a build. Returns the rest (JIT code, listings), which
 * has to stay in the profile, as an array of FunctionCode that borrows from it.
 */
GArray *code_store(Store *store, const Profile *profile, GError **error);

/* Adds what the store has for the profile's builds. */
bool code_attach(Store *store, Profile *profile, GError **error);

/* Removes the code of builds that are in no profile any more. */
bool code_sweep(Store *store, GError **error);
