/*
 * An LNT profile: totals, and for each function percentages and instruction text. docs/lnt.md has
 * the formats. Lists keep their stored order, and numbers their type, because LNT's output does.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define LNT_DEFAULT_DISASSEMBLY "raw"
#define LNT_MAX_DECOMPRESSED (UINT64_C(1) << 30)

typedef struct {
    double value;
    uint64_t magnitude; /* exact, for an integer */
    bool is_integer;
} LntNumber;

typedef struct {
    const char *name;
    LntNumber number;
} LntCounter;

/* Its counters are percentages of the function's. */
typedef struct {
    uint64_t address;
    const char *text;
    uint32_t first_counter; /* in the function's `line_counters` */
    uint32_t counter_count;
} LntInstruction;

/* The sections of version 2 that hold code, and are decompressed only on demand. */
enum { LNT_LINE_COUNTERS, LNT_LINE_ADDRESSES, LNT_LINE_TEXT, LNT_TEXT_POOL, LNT_CODE_SECTIONS };

typedef struct {
    const char *name;
    GArray *counters; /* of LntCounter: percentages of the totals */
    size_t length;
    GArray *instructions;  /* of LntInstruction; in version 2, empty until lnt_load_code() */
    GArray *line_counters; /* of LntCounter */
    uint64_t stored_at[LNT_TEXT_POOL];
} LntFunction;

/* What a profile amounts to once shared parts are spelled out, which is what the limits bound. */
typedef struct {
    uint64_t instructions;
    uint64_t counters;
    uint64_t text_bytes;
} LntSize;

typedef struct {
    unsigned version;
    const char *disassembly_format; /* NULL if not stated */
    GArray *counters;               /* of LntCounter: the totals */
    GPtrArray *functions;           /* of LntFunction */
    GHashTable *by_name;
    GStringChunk *strings;
    LntSize size;

    GBytes *stored;    /* the file that it was read from, or NULL */
    bool was_rendered; /* that file came in base64 */
    bool is_cut;       /* it ended early, and functions may be missing */
    GBytes *packed[LNT_CODE_SECTIONS];
    GBytes *unpacked[LNT_CODE_SECTIONS];
} LntProfile;

LntProfile *lnt_profile_new(unsigned version);
void lnt_profile_free(LntProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LntProfile, lnt_profile_free)

/* Every string in a profile is interned, but for version 2's instruction texts. */
const char *lnt_intern(LntProfile *profile, const char *text);

/* The function of this interned name, which is added if it is new. */
LntFunction *lnt_add_function(LntProfile *profile, const char *name);

void lnt_add_instruction(LntFunction *function, uint64_t address, const char *text);
/* To the last instruction. */
void lnt_add_line_counter(LntFunction *function, const LntCounter *counter);

bool lnt_size_within_limits(const LntSize *size, GError **error);

/* Copies, in the order of their names. */
GArray *lnt_sorted_counters(const GArray *counters);
GPtrArray *lnt_sorted_functions(const LntProfile *profile);

static inline LntNumber lnt_integer(uint64_t value)
{
    return (LntNumber){(double)value, value, true};
}

static inline const LntCounter *lnt_counter(const GArray *counters, size_t index)
{
    return &g_array_index(counters, LntCounter, index);
}

static inline const LntInstruction *lnt_instruction(const LntFunction *function, size_t index)
{
    return &g_array_index(function->instructions, LntInstruction, index);
}

static inline const LntCounter *lnt_line_counter(const LntFunction *function,
                                                 const LntInstruction *instruction, size_t index)
{
    return lnt_counter(function->line_counters, instruction->first_counter + index);
}
