/* The parser of each format of JIT file. */
#pragma once

#include "symbols/jit/description.h"
#include "symbols/jit/piece_list.h"

bool perf_map_read(PieceList *list, const JitFile *file, GError **error);

bool jitdump_read(PieceList *list, const JitFile *file, GError **error);
void jitdump_add_detail(int fd, const JitPiece *piece, JitDescription *description);

/* Outlasts one log, because a forked child's bridges belong to the loops of its parent's. */
typedef struct PypyParser PypyParser;

PypyParser *pypy_parser_new(PieceList *list, const ClockPair *earlier, const ClockPair *later);
void pypy_parser_free(PypyParser *parser);
void pypy_parser_open(PypyParser *parser, int fd);
bool pypy_parser_read(PypyParser *parser, bool is_over, GError **error);
void pypy_add_detail(int fd, const JitPiece *piece, JitDescription *description);

/* Cuts "FUNCTION;FILE:FIRST-LINE~#OFFSET OPCODE" up in place; false if `text` is not that. */
bool pypy_split_position(char *text, const char **function, const char **file, uint32_t *line);
