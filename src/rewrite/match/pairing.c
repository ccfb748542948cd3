#include "rewrite/match/pairing.h"

#include "base/order.h"

Pairing pairing_over(size_t old_count, size_t new_count)
{
    Pairing pairing = {{old_count, new_count},
                       .order = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    for (Side side = OLD; side < SIDES; side++) {
        pairing.partners[side] = g_new(uint32_t, pairing.counts[side]);
        for (size_t i = 0; i < pairing.counts[side]; i++)
            pairing.partners[side][i] = UNPAIRED;
    }
    return pairing;
}

void pairing_clear(Pairing *pairing)
{
    g_clear_pointer(&pairing->partners[OLD], g_free);
    g_clear_pointer(&pairing->partners[NEW], g_free);
    g_clear_pointer(&pairing->order, g_array_unref);
}

void pairing_add(Pairing *pairing, uint32_t old, uint32_t new)
{
    if (!is_single(pairing, OLD, old) || !is_single(pairing, NEW, new))
        return;
    pairing->partners[OLD][old] = new;
    pairing->partners[NEW][new] = old;
    g_array_append_val(pairing->order, old);
}

typedef struct {
    uint64_t key;
    Side side;
    uint32_t index;
} Keyed;

static int by_key_and_side(const void *left, const void *right)
{
    const Keyed *first = left;
    const Keyed *second = right;
    return larger_first(first->key, second->key) ?: larger_first(second->side, first->side);
}

void pairing_add_unique(Pairing *pairing, uint64_t *const keys[SIDES])
{
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(Keyed));
    for (Side side = OLD; side < SIDES; side++) {
        for (uint32_t i = 0; i < pairing->counts[side]; i++) {
            if (keys[side][i] && is_single(pairing, side, i))
                g_array_append_val(sorted, ((Keyed){keys[side][i], side, i}));
        }
    }
    g_array_sort(sorted, by_key_and_side);
    const Keyed *items = (const Keyed *)sorted->data;
    for (size_t start = 0, end = 0; start < sorted->len; start = end) {
        while (end < sorted->len && items[end].key == items[start].key)
            end++;
        if (end - start == 2 && items[start].side != items[start + 1].side)
            pairing_add(pairing, items[start].index, items[start + 1].index);
    }
}
