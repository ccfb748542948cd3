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

/* For sorting an array of pointers to strings. */
static inline int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
