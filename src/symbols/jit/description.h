/*
 * One piece of JIT code on its way into a profile. It is a GVariant, so that it can come from a
 * process without privilege, which is not trusted.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/jit/code.h"

/* Start, size, name, source, line, machine, bytes, and lines of (offset, line, file). */
#define JIT_DESCRIPTION_TYPE "(ttayayuqaya(uuay))"

#define JIT_MODULE_NAME "[jit]"

/* The bytes and lines of a larger piece are not kept. */
enum { MAX_JIT_PIECE_BYTES = 16 << 20 };

/* What a format knows beyond a JitPiece. */
typedef struct {
    uint16_t machine;
    GByteArray *bytes;
    GVariantBuilder lines;
} JitDetail;

void jit_detail_init(JitDetail *detail);
/* From `offset` in the piece on, the code is from this line. `file` may be NULL. */
void jit_detail_add_line(JitDetail *detail, uint32_t offset, const char *file, uint32_t line);
/* Uses `detail` up. The result is floating. */
GVariant *jit_description_new(const JitPiece *piece, JitDetail *detail);

/* A piece that is in a profile. */
typedef struct {
    ModuleId module;
    uint64_t start;
    Frame frame;
} PlacedPiece;

/* Adds its module and its code. Equal pieces share a module, whatever their address or process. */
PlacedPiece jit_description_place(GVariant *description, Profile *profile);

/* Adds and names the location of a run-time address. */
LocationId placed_piece_locate(const PlacedPiece *piece, Profile *profile, uint64_t address);
