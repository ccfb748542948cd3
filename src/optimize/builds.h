/* Finds the file that a profile was taken from, by its build id or its hash. */
#pragma once

#include "rewrite/elf/image.h"
#include "store/store.h"
#include "symbols/symbolizer.h"

/* Any field may be zero. */
typedef struct {
    char *const *files; /* that the user has named */
    Store *store;
    /* For the recorded path, perf's cache and debuginfod. NULL: those are not tried. */
    const SymbolizerOptions *search;
    bool trusts_names; /* a module without a build id may be taken for a file of its name */
} BuildSources;

/*
 * The file with the identity of `module`; ERROR_NOT_FOUND if no source has it. One from the store
 * is copied into `folder`.
 */
ElfFile *builds_find(const BuildSources *sources, const Module *module, const char *folder,
                     GError **error);

/* The first of `sources->files` with this identity, or NULL. */
ElfFile *builds_find_given(const BuildSources *sources, const char *identity);

/* Whether the store has the file with this identity, as an attempt's original or candidate. */
bool builds_are_stored(Store *store, const char *identity);

/* Whether the store says that it made the file `identity` of `original`. */
bool builds_store_made(Store *store, const char *identity, ElfFile *original);

/* The identity of the original that a file of ours names; NULL for any other file. */
char *builds_origin_of(const ElfFile *file);

/* The same bytes, as the rewriter reads them. */
ElfImage *builds_image_of(const ElfFile *file, GError **error);
