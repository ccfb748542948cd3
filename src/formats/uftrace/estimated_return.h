/*
 * `uftrace record -e` sees no returns, and dates each halfway between the entries around it. That
 * may be in the middle of a sleep. As in `uftrace report`, such a return is put off until halfway
 * between the sleep's end and the next entry.
 */
#pragma once

#include "formats/uftrace/usual_calls.h"

/* Of one thread. Zeros while no return is put off. */
typedef struct {
    uint64_t next_entry;
    uint64_t earliest;
    bool is_off_cpu;
} DelayedReturn;

/* The thread leaves the CPU in a call that began at `start`; `next` is its next record. */
void delayed_return_pause(DelayedReturn *delayed, uint64_t start, Record next);
void delayed_return_resume(DelayedReturn *delayed, uint64_t time);

/* Corrects the time of the thread's next record. False if that must wait for the CPU. */
bool delayed_return_date(DelayedReturn *delayed, Record *next);
