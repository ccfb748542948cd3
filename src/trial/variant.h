/* Which files stand in for a list of installed ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_MEMBERS = 64 };

/* In the order of the installed paths. The strings are borrowed. */
typedef struct {
    const char *files[MOST_MEMBERS];
} Variant;

/* Some places of that list, a bit each. */
typedef uint64_t Members;

static inline Members member_bit(size_t place)
{
    return (Members)1 << place;
}

static inline bool members_have(Members members, size_t place)
{
    return members & member_bit(place);
}

static inline size_t members_count(Members members)
{
    return (size_t)__builtin_popcountll(members);
}

static inline Members members_all(size_t count)
{
    return count < MOST_MEMBERS ? member_bit(count) - 1 : ~(Members)0;
}

/* The first place from `place` on that is among them, or MOST_MEMBERS. */
static inline size_t members_next(Members members, size_t place)
{
    while (place < MOST_MEMBERS && !members_have(members, place))
        place++;
    return place;
}

/* The body may take places out of `members`. */
#define FOR_EACH_MEMBER(place, members)                                   \
    for (size_t place = members_next(members, 0); (place) < MOST_MEMBERS; \
         (place) = members_next(members, (place) + 1))

/* `base`, with the files of `other` in the places of `members`. */
static inline Variant variant_with(const Variant *base, const Variant *other, Members members)
{
    Variant mixed = *base;
    FOR_EACH_MEMBER (place, members)
        mixed.files[place] = other->files[place];
    return mixed;
}
