#include "support/test.h"

#include "optimize/speed_rule.h"

#include <math.h>

enum { TRIALS = 1000, BUDGET_PAIRS = 300 };

static const SpeedRule rule = {0.03, BUDGET_PAIRS};

static double normal(void)
{
    return sqrt(-2 * log(1 - g_test_rand_double())) * cos(2 * G_PI * g_test_rand_double());
}

/* One run in twenty is held up, as on a shared machine. */
static double noisy_seconds(double deviation)
{
    double delay = g_test_rand_int_range(0, 20) == 0 ? 5 * deviation : 0;
    return exp(normal() * deviation + delay);
}

static int count_verdicts(double gain, double deviation, GateStatus status)
{
    int count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Paired paired = {0};
        do
            paired_add(&paired, (1 + gain) * noisy_seconds(deviation), noisy_seconds(deviation));
        while (!speed_rule_stops(&rule, &paired, (double)paired.count));
        count += speed_rule_status(&rule, &paired) == status;
    }
    return count;
}

TEST(equal_programs_pass_in_under_one_trial_of_a_hundred)
{
    g_assert_cmpint(count_verdicts(0, 0.02, GATE_PASSED), <, TRIALS / 100);
    g_assert_cmpint(count_verdicts(0, 0.15, GATE_PASSED), <, TRIALS / 100);
}

TEST(a_clear_gain_passes_and_a_small_one_does_not)
{
    g_assert_cmpint(count_verdicts(0.08, 0.02, GATE_PASSED), >, TRIALS * 98 / 100);
    g_assert_cmpint(count_verdicts(0.015, 0.01, GATE_FAILED), >, TRIALS * 98 / 100);
}

TEST(interval_covers_the_truth_at_every_look_together)
{
    int misses = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Paired paired = {0};
        bool missed = false;
        while (paired.count < BUDGET_PAIRS && !missed) {
            paired_add(&paired, 1.1 * exp(0.1 * normal()), 1);
            Speedup speedup = paired_speedup(&paired);
            missed = speedup.low > 0.1 || speedup.high < 0.1;
        }
        misses += missed;
    }
    g_assert_cmpint(misses, <=, TRIALS * 5 / 100);
    g_assert_cmpint(misses, >, 0);
}

TEST(the_foreseen_number_of_pairs_does_decide)
{
    Paired paired = {0};
    for (int i = 0; i < FEWEST_PAIRS; i++)
        paired_add(&paired, i % 2 ? 1.3 : 0.9, 1);
    g_assert_cmpint(speed_rule_status(&rule, &paired), ==, GATE_UNDECIDED);
    size_t needed = paired_needed(&paired, 0);
    while (paired.count < needed)
        paired_add(&paired, paired.count % 2 ? 1.3 : 0.9, 1);
    g_assert_cmpint(speed_rule_status(&rule, &paired), ==, GATE_PASSED);
}

static int count_guards(double worsening, double deviation, size_t pairs, GateStatus wanted)
{
    int count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Paired paired = {0};
        GateStatus status = GATE_UNDECIDED;
        while (status == GATE_UNDECIDED && paired.count < pairs) {
            paired_add(&paired, noisy_seconds(deviation), worsening * noisy_seconds(deviation));
            if (paired.count >= FEWEST_PAIRS)
                status = guard_rule_status(&paired, paired.count == pairs);
        }
        count += status == wanted;
    }
    return count;
}

TEST(a_noisy_guard_fails_when_doubled_and_passes_when_equal)
{
    g_assert_cmpint(count_guards(2, 0.2, BUDGET_PAIRS, GATE_FAILED), >, TRIALS * 99 / 100);
    g_assert_cmpint(count_guards(1, 0.2, BUDGET_PAIRS, GATE_PASSED), >, TRIALS * 95 / 100);
}

TEST(a_doubled_guard_does_not_pass_for_lack_of_pairs)
{
    g_assert_cmpint(count_guards(2, 1, FEWEST_PAIRS, GATE_PASSED), <, TRIALS * 2 / 100);
}
