/* Turns sums of samples into LNT's percentages, for the perf.data import and for export. */
#pragma once

#include "formats/lnt/model.h"
#include "symbols/listing/listing.h"

/* A function's code is listed if it has more than this share of some total. */
#define LNT_FUNCTION_CUT_OFF 0.005

typedef struct {
    uint64_t address;
    uint32_t counter; /* index among the totals */
    uint64_t value;
} Hit;

typedef struct {
    uint64_t address;
    const char *text; /* interned */
} TextLine;

/* One symbol's samples and instructions. */
typedef struct {
    const char *name; /* interned */
    GArray *hits;     /* of Hit */
    GArray *lines;    /* of TextLine, by address */
} SampledCode;

SampledCode *sampled_code_new(const char *name);
void sampled_code_free(SampledCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SampledCode, sampled_code_free)

void sampled_code_add_listing(SampledCode *code, LntProfile *profile, const Listing *listing);

/* Orders an array of Hit or TextLine, or any that starts with an address. Stable. */
void sort_by_address(GArray *items);

/* `totals` is of LntCounter, with integers. */
bool sampled_code_is_hot(const SampledCode *code, const GArray *totals);

/* Adds the totals that are not zero, and a function for each name among `pieces`. */
void lnt_add_sampled(LntProfile *profile, const GArray *totals, GPtrArray *pieces);

/* Interns text from outside as LNT can store it: valid UTF-8, on one line. */
const char *lnt_intern_clean(LntProfile *profile, const char *text);
