/*
 * Identifies the code that running processes have mapped, while it can still be reached, and keeps
 * hold of the files: one may be deleted or upgraded, or its container may end, before it is named.
 */
#pragma once

#include "events/map_tree.h"
#include "record/binary_reader.h"
#include "symbols/symbolizer.h"

typedef struct Binaries Binaries;

/* The files are passed on to `symbolizer`, which may be NULL. */
Binaries *binaries_new(Symbolizer *symbolizer);
void binaries_free(Binaries *binaries);

/* From now on no file is parsed here, and `reader` gets the files instead of the symbolizer. */
void binaries_set_reader(Binaries *binaries, const BinaryReader *reader);

/* LocatorHooks.identify, with the Binaries as its data. */
void binaries_identify(void *data, uint32_t pid, const Mapping *mapping, Module *module);

/* Passes on the files that were asked for since the last call, and lets go of the others. */
void binaries_end_window(Binaries *binaries);

/* The reader's unwind rules; its `find` is NULL without a reader. */
RuleSource binaries_rule_source(Binaries *binaries);
