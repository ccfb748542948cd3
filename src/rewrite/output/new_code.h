/*
 * The copies of the functions that move. An instruction keeps its bytes, but for its distance to
 * what it refers to. Nops go, and branches are turned round, added and dropped to suit the layout.
 */
#pragma once

#include "rewrite/code/layout.h"

typedef enum {
    FORM_COPY,
    FORM_CALL,
    FORM_JUMP,
    FORM_CONDITIONAL,
    FORM_GOT_CALL,
    FORM_GOT_JUMP,
    FORM_COUNTER,
    FORM_ENTRY_COUNTER, /* also makes sure that the counters are mapped */
} Form;

/* One instruction of the new code, or the instructions of one counter. */
typedef struct {
    const Instruction *origin; /* of a jump that was added: the instruction before it */
    uint32_t address;
    uint32_t target; /* an address of the original, or the number of a counter */
    uint8_t size;
    uint8_t form;
    uint8_t condition;
    bool is_added;
} Piece;

/* A part of a function, with an FDE and a symbol of its own. */
typedef struct {
    const Body *body;
    Span code;
    const Piece *pieces;
    size_t piece_count;
    bool has_entry;
} CodePart;

typedef struct {
    const Program *program;
    const GPtrArray *bodies;
    Span span;
    GArray *pieces;
    GArray *parts;        /* of CodePart, by address */
    size_t *first_blocks; /* for each function, the number of its first block among all blocks */
    size_t block_count;
    uint32_t *block_pieces; /* for each block */
    uint32_t *entry_parts;  /* for each function */
} NewCode;

/* Counter 2N counts the runs of block N, and 2N + 1 those that passed its conditional branch. */
enum { COUNTERS_PER_BLOCK = 2 };

/* Gives every instruction an address from `start`. Parts whose function has no body are left out.
 */
NewCode *new_code_place(const Program *program, const GPtrArray *bodies, const GArray *layout,
                        uint64_t start, bool counts);
void new_code_free(NewCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NewCode, new_code_free)

static inline const CodePart *new_code_part(const NewCode *code, size_t index)
{
    return &g_array_index(code->parts, CodePart, index);
}

/* NULL unless a function that has moved starts at `address`. */
const CodePart *new_code_entry_part(const NewCode *code, uint64_t address);

/* Where the block that starts at `address` now is; `address` itself if it has no copy. */
uint64_t new_code_address(const NewCode *code, uint64_t address);

/* Of OriginRun. */
GArray *new_code_runs(const NewCode *code);
