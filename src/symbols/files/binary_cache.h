/*
 * The binaries that were used lately, bounded in number, memory and age. It also remembers, for a
 * short while, those that could not be found.
 */
#pragma once

#include "symbols/files/binary.h"

typedef struct BinaryCache BinaryCache;

BinaryCache *binary_cache_new(Search *search, double idle_seconds);
void binary_cache_free(BinaryCache *cache);

/* A new reference, or NULL if the module has no file that can be found. */
Binary *binary_cache_get(BinaryCache *cache, const Module *module);

void binary_cache_put(BinaryCache *cache, const Module *module, ElfFile *file);

/* Starts a new job: each file is looked at again, on its next use, to see if it has changed. */
void binary_cache_refresh(BinaryCache *cache);
