/* The pieces of JIT code that the parsers have found so far. */
#pragma once

#include "symbols/jit/code.h"

typedef struct {
    GArray *files; /* of JitFile, without their marks; the last is the one being read */
    GArray *pieces;
    GStringChunk *strings;
    uint64_t now;
} PieceList;

/* Sets the piece's order and file. Returns it in place until the next call; NULL if left out. */
JitPiece *piece_list_add(PieceList *list, const JitPiece *piece);
const char *piece_list_intern(PieceList *list, const char *text);
bool piece_list_is_within_limits(const PieceList *list, GError **error);
