/* All that the files say of one piece of JIT code, on its way into a profile. */
#pragma once

#include "profile/profile.h"
#include "symbols/jit/code.h"

#define JIT_MODULE_NAME "[jit]"

/* The bytes and lines of a larger piece are not kept. */
enum { MAX_JIT_PIECE_BYTES = 16 << 20 };

typedef struct {
    uint32_t offset;
    uint32_t line;
    uint32_t file; /* an index into `files`; any other number means none */
} JitLine;

struct JitDescription {
    uint64_t start;
    char *name;
    char *source; /* the file and line of the piece as a whole; "" if not known */
    uint32_t line;
    uint16_t machine;
    GByteArray *bytes;
    GArray *lines; /* of JitLine */
    GPtrArray *files;
};

/* With no bytes and no lines yet. `source` may be NULL. */
JitDescription *jit_description_new(uint64_t start, const char *name, const char *source,
                                    uint32_t line);
void jit_description_free(JitDescription *description);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitDescription, jit_description_free)

/* From `offset` in the piece on, the code is from this line. `file` may be NULL. */
void jit_description_add_line(JitDescription *description, uint32_t offset, const char *file,
                              uint32_t line);

/* A piece that is in a profile. */
typedef struct {
    ModuleId module;
    uint64_t start;
    Frame frame;
} PlacedPiece;

/* Adds its module and its code. Equal pieces share a module, whatever their address or process. */
PlacedPiece jit_description_place(const JitDescription *description, Profile *profile);

/* Adds and names the location of a run-time address. */
LocationId placed_piece_locate(const PlacedPiece *piece, Profile *profile, uint64_t address);
