#include "profile/segment.h"

int segment_compare(const void *left, const void *right)
{
    const Segment *first = left;
    const Segment *second = right;
    int order = g_strcmp0(first->function, second->function);
    for (size_t i = 0; i < SEGMENT_EVENTS && order == 0; i++) {
        order = g_strcmp0(first->events[i].function, second->events[i].function);
        if (order == 0)
            order = first->events[i].is_return - second->events[i].is_return;
    }
    return order;
}
