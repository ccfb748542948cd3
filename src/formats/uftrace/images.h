/* The executables and libraries of a trace, with the symbols that uftrace saved for them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    uint64_t start;
    uint64_t end;
    const char *name; /* mangled; NULL for a mark that only ends the symbol before it */
    bool is_library_call;
} ImageSymbol;

typedef struct {
    char *path;
    char *build_id;  /* or NULL */
    char *stem;      /* of its .sym and .dbg files; NULL until the symbols are loaded */
    char *text;      /* holds the names */
    GArray *symbols; /* of ImageSymbol, by start */
} Image;

Image *image_new(const char *path, const char *build_id);
void image_free(Image *image);

/* The symbol that holds `offset`, or NULL. Loads the symbols on first use. */
const ImageSymbol *image_find(Image *image, const char *directory, uint64_t offset);
