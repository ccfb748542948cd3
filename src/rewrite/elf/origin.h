/*
 * The note by which a rewritten file says what it was made from, and where each byte of its new
 * code came from. It is in a segment, as llvm-strip keeps nothing else. docs/rewrite.md gives its
 * layout.
 */
#pragma once

#include "rewrite/elf/image.h"

#define ORIGIN_SECTION ".perfsmith.origin"

/* New code in which each instruction stands as far from the start as it does in the original. */
typedef struct {
    uint32_t address;
    uint32_t size;
    uint32_t original;
    uint32_t last_original; /* of its last instruction, the only one that may change its length */
    bool is_added_jump;     /* then `original` is the instruction that it follows */
} OriginRun;

typedef struct {
    char *identity; /* of the original, as elf_file_identity() gives it */
    GArray *runs;   /* of OriginRun, by address */
} Origin;

/* A refusal is a phrase that starts with "it" or "its". */
bool origin_read(const ElfImage *image, Origin *origin, GError **error);
void origin_clear(Origin *origin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Origin, origin_clear)

/* The content of the section. */
GByteArray *origin_encode(const char *identity, const GArray *runs);

const OriginRun *origin_find(const Origin *origin, uint64_t address);

/* The identity of the image itself. */
char *origin_identity_of(const ElfImage *image);
