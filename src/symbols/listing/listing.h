/*
 * A function's instructions as text. Get its FunctionCode from symbolizer_function_code(), which
 * serves stored code and binaries alike. x86 is decoded in process, in AT&T syntax; other machines
 * go through the user's objdump.
 */
#pragma once

#include "symbols/symbolizer.h"

typedef struct {
    uint64_t address; /* as a listing shows it */
    uint64_t offset;  /* as in a Location */
    uint32_t size;    /* 0 if not known */
    uint32_t line;    /* or 0 */
    const char *file; /* or NULL */
    const char *text;
    uint64_t target; /* the address that a direct x86 jump or call goes to, or 0 */
} ListedInstruction;

/* Owns its strings. */
typedef struct {
    GArray *instructions; /* of ListedInstruction, by offset */
    GStringChunk *strings;
} Listing;

/* Zero is the default of every field. */
typedef struct {
    /* The words of an objdump command, to be used for x86 too. Default: one found on PATH. */
    char *const *objdump;
    /* With both of these, the targets of calls are named. */
    Symbolizer *symbolizer;
    const Module *module;
    const Monitor *monitor;
} ListingOptions;

/* `options` may be NULL. */
Listing *listing_new(const FunctionCode *code, const ListingOptions *options, GError **error);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

/* The index of the instruction that holds `offset`, or ID_NONE. */
uint32_t listing_find(const Listing *listing, uint64_t offset);
