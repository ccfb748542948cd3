/* Which thing of the old build is which of the new one, for functions and for blocks. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define UNPAIRED UINT32_MAX

typedef enum { OLD, NEW, SIDES } Side;

typedef struct {
    size_t counts[SIDES];
    uint32_t *partners[SIDES]; /* for each thing of a side, that of the other; or UNPAIRED */
    GArray *order;             /* of uint32_t: the old things, as they were paired */
} Pairing;

Pairing pairing_over(size_t old_count, size_t new_count);
void pairing_clear(Pairing *pairing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairing, pairing_clear)

static inline uint32_t partner_of(const Pairing *pairing, Side side, uint32_t index)
{
    return index < pairing->counts[side] ? pairing->partners[side][index] : UNPAIRED;
}

/* Whether there is such a thing, and it has no partner. */
static inline bool is_single(const Pairing *pairing, Side side, uint32_t index)
{
    return index < pairing->counts[side] && pairing->partners[side][index] == UNPAIRED;
}

/* Does nothing unless both are single. */
void pairing_add(Pairing *pairing, uint32_t old, uint32_t new);

/* Pairs the single things whose key no other single one of their side has. 0 is no key. */
void pairing_add_unique(Pairing *pairing, uint64_t *const keys[SIDES]);
