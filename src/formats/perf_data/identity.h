/* Decides which build each mapped file of a perf.data was, where its mapping does not say. */
#pragma once

#include "events/map_tree.h"
#include "formats/perf_data/perf_file.h"

typedef struct Identities Identities;

/* All three must outlive it. */
Identities *identities_new(const Source *source, const PerfFile *file, Profile *profile);
void identities_free(Identities *identities);

/* Takes all changes, in time order, before the first sample. */
void identities_apply(Identities *identities, const Change *change);

/* LocatorHooks.identify, with the Identities as its data. */
void identities_identify(void *data, uint32_t pid, const Mapping *mapping, Module *module);
