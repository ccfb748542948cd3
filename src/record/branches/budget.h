/*
 * Holds the cost of recording to a share of the target's CPU time. The timer runs too fast, and is
 * paused whenever the credit is spent: its period cannot be changed in threads that inherited it,
 * and while it is paused the target's context switches cost nothing. For any number of threads.
 */
#pragma once

#include "record/branches/snapshots.h"

typedef struct {
    Snapshots *snapshots;
    double share; /* 0 for no limit */
    GMutex lock;
    int64_t credit_ns;
    int64_t reserve_ns; /* put aside so far, for the end of the recording */
    int64_t pausing_ns; /* what the last pause cost */
    bool is_paused;
} Budget;

/*
 * The timer's rate for a share such as 0.01. A command gets a slower one: it may end before the
 * first pause does, and its profile would then be of its start alone.
 */
unsigned budget_timer_rate(double share, bool is_command);

void budget_init(Budget *budget, Snapshots *snapshots, double share);
void budget_clear(Budget *budget);

void budget_spend(Budget *budget, int64_t cost_ns);
void budget_earn(Budget *budget, int64_t target_ns);
