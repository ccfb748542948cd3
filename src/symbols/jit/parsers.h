/* What JitCode and the parser of each format need of each other. */
#pragma once

#include "symbols/jit/code.h"
#include "symbols/jit/description.h"

/* Sets the piece's order and file. Returns it in place until the next call; NULL if left out. */
JitPiece *jit_code_add(JitCode *code, const JitPiece *piece);
const char *jit_code_intern(JitCode *code, const char *text);
bool jit_code_is_within_limits(const JitCode *code, GError **error);

bool perf_map_read(JitCode *code, const JitFile *file, GError **error);

bool jitdump_read(JitCode *code, const JitFile *file, GError **error);
void jitdump_add_detail(int fd, const JitPiece *piece, JitDescription *description);

/* Outlasts one log, because a forked child's bridges belong to the loops of its parent's. */
typedef struct PypyParser PypyParser;

PypyParser *pypy_parser_new(JitCode *code, const ClockPair *earlier, const ClockPair *later);
void pypy_parser_free(PypyParser *parser);
void pypy_parser_open(PypyParser *parser, int fd);
bool pypy_parser_read(PypyParser *parser, bool is_over, GError **error);
void pypy_add_detail(int fd, const JitPiece *piece, JitDescription *description);

/* Cuts "FUNCTION;FILE:FIRST-LINE~#OFFSET OPCODE" up in place; false if `text` is not that. */
bool pypy_split_position(char *text, const char **function, const char **file, uint32_t *line);
