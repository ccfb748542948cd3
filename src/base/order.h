/* Sorting, and searching what is sorted. */
#pragma once

#include <stdint.h>
#include <string.h>

/*
 * How many of `count` items meet `condition`, found by bisection: those that do must come first.
 * The condition knows an item by its index, which is declared with the name `index`.
 */
#define COUNT_LEADING(index, count, condition)              \
    ({                                                      \
        size_t low_ = 0;                                    \
        for (size_t high_ = (count); low_ < high_;) {       \
            const size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                                  \
                low_ = (index) + 1;                         \
            else                                            \
                high_ = (index);                            \
        }                                                   \
        low_;                                               \
    })

static inline int larger_first(uint64_t left, uint64_t right)
{
    return (left < right) - (left > right);
}

/* These two define `name`, a function for sorting an array of `Type` by a member that is a number.
 */
#define DEFINE_ASCENDING(name, Type, member)                                        \
    static inline int name(const void *left, const void *right)                     \
    {                                                                               \
        const Type *first = left;                                                   \
        const Type *second = right;                                                 \
        return (first->member > second->member) - (first->member < second->member); \
    }

#define DEFINE_DESCENDING(name, Type, member)                                       \
    static inline int name(const void *left, const void *right)                     \
    {                                                                               \
        const Type *first = left;                                                   \
        const Type *second = right;                                                 \
        return (first->member < second->member) - (first->member > second->member); \
    }

static inline int compare_u32(const void *left, const void *right)
{
    return larger_first(*(const uint32_t *)right, *(const uint32_t *)left);
}

static inline int compare_u64(const void *left, const void *right)
{
    return larger_first(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* For sorting an array of pointers to strings. */
static inline int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
