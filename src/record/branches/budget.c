#include "record/branches/budget.h"

#include "base/clock.h"

enum {
    /* Less than any burst costs, so that the timer is always fast enough to spend the budget. */
    CHEAPEST_BURST_NS = 40 * 1000,
    /* At this pace the advance lasts until the first earnings, unless bursts cost over double. */
    USUAL_BURST_NS = 250 * 1000,
    SLOWEST_TIMER = 199,
    FASTEST_TIMER = 3989,
    /* A spell of sampling must be worth starting and stopping. */
    SMALLEST_SPELL_NS = 1000 * 1000,
    SPELL_TO_PAUSING = 20,
    /* What starting, and reading the kernel's and a program's symbols, cost however short the run.
     */
    FIXED_COST_NS = 40 * 1000 * 1000,
    /* It is put aside slowly, so that the start of a run is not left without bursts. */
    EARNED_TO_RESERVED = 3,
    TARGET_TO_RESERVED = 300,
};

unsigned budget_timer_rate(double share, bool is_command)
{
    double burst_ns = is_command ? USUAL_BURST_NS : CHEAPEST_BURST_NS;
    /* An odd rate does not keep step with a program's own timers. */
    return (unsigned)CLAMP(share * NS_PER_SECOND / burst_ns, SLOWEST_TIMER, FASTEST_TIMER) | 1;
}

void budget_init(Budget *budget, Snapshots *snapshots, double share)
{
    *budget = (Budget){.snapshots = snapshots, .share = share};
    g_mutex_init(&budget->lock);
    /* An advance, for the time until the first earnings come in. */
    budget->credit_ns = (int64_t)(share * NS_PER_SECOND / 5);
}

void budget_clear(Budget *budget)
{
    g_mutex_clear(&budget->lock);
}

void budget_spend(Budget *budget, int64_t cost_ns)
{
    if (budget->share == 0)
        return;
    g_mutex_lock(&budget->lock);
    budget->credit_ns -= cost_ns;
    if (budget->credit_ns < 0 && !budget->is_paused) {
        int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        snapshots_pause(budget->snapshots, true);
        budget->pausing_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        budget->is_paused = true;
    }
    g_mutex_unlock(&budget->lock);
}

static int64_t put_aside(Budget *budget, int64_t earned_ns, int64_t target_ns)
{
    int64_t part = MIN(earned_ns / EARNED_TO_RESERVED, target_ns / TARGET_TO_RESERVED);
    part = MIN(part, FIXED_COST_NS - budget->reserve_ns);
    budget->reserve_ns += part;
    return part;
}

void budget_earn(Budget *budget, int64_t target_ns)
{
    if (budget->share == 0)
        return;
    g_mutex_lock(&budget->lock);
    int64_t earned = (int64_t)(budget->share * (double)target_ns);
    earned -= put_aside(budget, earned, target_ns);
    int64_t spell = MAX(SMALLEST_SPELL_NS, SPELL_TO_PAUSING * budget->pausing_ns);
    /* Neither savings nor the debts of watching an idle target may pile up. */
    int64_t bound = spell + earned + (int64_t)(budget->share * NS_PER_SECOND);
    budget->credit_ns = CLAMP(budget->credit_ns + earned, -MAX(bound, NS_PER_SECOND / 20), bound);
    if (budget->is_paused && budget->credit_ns >= spell) {
        snapshots_pause(budget->snapshots, false);
        budget->is_paused = false;
    }
    g_mutex_unlock(&budget->lock);
}
