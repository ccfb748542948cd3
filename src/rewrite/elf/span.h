/* Ranges and sets of link-time addresses. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { PAGE_BYTES = 4096 };

typedef struct {
    uint64_t start;
    uint64_t end; /* the first address after it */
} Span;

static inline uint64_t span_size(Span span)
{
    return span.end - span.start;
}

static inline bool span_holds(Span span, uint64_t address)
{
    return address - span.start < span.end - span.start;
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* One bit for each address of `span`. Other addresses are never members. */
typedef struct {
    Span span;
    uint8_t *bits;
} AddressSet;

static inline AddressSet address_set_over(Span span)
{
    return (AddressSet){span, g_malloc0(span_size(span) / 8 + 1)};
}

static inline void address_set_clear(AddressSet *set)
{
    g_clear_pointer(&set->bits, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AddressSet, address_set_clear)

static inline void address_set_add(AddressSet *set, uint64_t address)
{
    uint64_t index = address - set->span.start;
    if (span_holds(set->span, address))
        set->bits[index / 8] |= 1U << index % 8;
}

static inline void address_set_add_span(AddressSet *set, Span span)
{
    for (uint64_t address = span.start; address < span.end; address++)
        address_set_add(set, address);
}

static inline bool address_set_has(const AddressSet *set, uint64_t address)
{
    uint64_t index = address - set->span.start;
    return span_holds(set->span, address) && (set->bits[index / 8] >> index % 8 & 1);
}

static inline bool address_set_meets(const AddressSet *set, Span span)
{
    for (uint64_t address = span.start; address < span.end; address++) {
        if (address_set_has(set, address))
            return true;
    }
    return false;
}
