#include "formats/uftrace/estimated_return.h"

void delayed_return_pause(DelayedReturn *delayed, uint64_t start, Record next)
{
    if ((next.fields & TYPE_MASK) != RECORD_EXIT)
        return;
    if (!delayed->next_entry)
        delayed->next_entry = saturating_add(next.time, next.time - MIN(start, next.time));
    delayed->is_off_cpu = true;
}

void delayed_return_resume(DelayedReturn *delayed, uint64_t time)
{
    if (delayed->is_off_cpu && delayed->earliest <= time)
        delayed->earliest = time + (MAX(delayed->next_entry, time) - time) / 2;
    delayed->is_off_cpu = false;
}

bool delayed_return_date(DelayedReturn *delayed, Record *next)
{
    unsigned type = next->fields & TYPE_MASK;
    if (type == RECORD_ENTRY)
        *delayed = (DelayedReturn){0};
    else if (type == RECORD_EXIT)
        next->time = MAX(next->time, delayed->earliest);
    return !delayed->is_off_cpu;
}
