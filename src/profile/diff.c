#include "profile/diff.h"

#include "base/clock.h"
#include "profile/recorded_time.h"

#include <math.h>

static const char *const COMPARE_NAMES[] = {"auto", "amounts", "shares", "rates"};

bool diff_parse_compare(const char *name, Compare *compare, GError **error)
{
    for (*compare = 0; *compare < G_N_ELEMENTS(COMPARE_NAMES); (*compare)++) {
        if (!name || g_ascii_strcasecmp(name, COMPARE_NAMES[*compare]) == 0)
            return true;
    }
    return fail(error, ERROR_USAGE, "--compare takes auto, amounts, rates or shares, not '%s'",
                name);
}

const char *diff_compare_name(Compare compare)
{
    return COMPARE_NAMES[compare];
}

static double mean_period(const Amount *whole, const Amount *fallback)
{
    const Amount *known = whole->count && whole->value ? whole : fallback;
    return known->count && known->value ? (double)known->value / (double)known->count : 1;
}

/* By what factor every row would be larger after, had nothing changed. */
static double expected_growth(const Diff *diff)
{
    if (diff->compared == COMPARE_RATES)
        return diff->after_seconds / diff->before_seconds;
    if (diff->compared == COMPARE_SHARES && diff->before.value > 0)
        return (double)diff->after.value / (double)diff->before.value;
    return 1;
}

static double deviance(double seen, double expected)
{
    return seen > 0 && expected > 0 ? 2 * seen * log(seen / expected) : 0;
}

/*
 * A likelihood-ratio test, with a continuity correction, of how a row's samples split between the
 * two profiles. Values are turned into samples of the profile's mean period; a row whose own
 * periods are longer than that has fewer real samples, and its evidence is scaled down to match.
 */
static double p_value(const Diff *diff, const Amount *before, const Amount *after)
{
    double before_period = mean_period(&diff->before, &diff->after);
    double after_period = mean_period(&diff->after, &diff->before);
    double before_seen = (double)before->value / before_period;
    double after_seen = (double)after->value / after_period;
    double before_whole = (double)diff->before.value / before_period;
    double after_whole = (double)diff->after.value / after_period;
    double seen = before_seen + after_seen;
    bool of_shares = diff->compared == COMPARE_SHARES;
    double after_odds = expected_growth(diff) * before_period / after_period;
    double after_chance =
        of_shares ? after_whole / (before_whole + after_whole) : after_odds / (1 + after_odds);
    double after_expected = seen * after_chance;
    double before_expected = seen - after_expected;
    double gap = after_seen - after_expected;
    if (!(fabs(gap) > 0.5))
        return 1;
    gap -= copysign(0.5, gap);

    double statistic = deviance(after_expected + gap, after_expected) +
                       deviance(before_expected - gap, before_expected);
    if (of_shares) {
        double after_rest = after_whole - after_expected;
        double before_rest = before_whole - before_expected;
        statistic +=
            deviance(after_rest - gap, after_rest) + deviance(before_rest + gap, before_rest);
    }
    double samples = (double)before->count + (double)after->count;
    double dispersion = samples > 0 ? fmax(1, seen / samples) : 1;
    return erfc(sqrt(fmax(0, statistic) / dispersion / 2));
}

static int by_p_value(const void *left, const void *right)
{
    double left_p = ((const Change *)left)->p_value;
    double right_p = ((const Change *)right)->p_value;
    return (left_p > right_p) - (left_p < right_p);
}

/* Not a format without counts, nor a row that was worked out instead of sampled. */
static bool can_be_tested(const Diff *diff, const Change *change)
{
    return !diff->metric.without_count && (change->before.count > 0 || change->after.count > 0);
}

/* Tests every row, with Holm's correction for their number. */
static void judge(Diff *diff)
{
    Change *changes = (Change *)diff->changes->data;
    size_t count = diff->changes->len;
    for (Change *change = changes; change < changes + count; change++) {
        change->excess =
            (double)change->after.value - expected_growth(diff) * (double)change->before.value;
        change->p_value =
            can_be_tested(diff, change) ? p_value(diff, &change->before, &change->after) : 1;
    }
    g_array_sort(diff->changes, by_p_value);
    double adjusted = 0;
    for (size_t i = 0; i < count; i++) {
        Change *change = &changes[i];
        adjusted = fmin(1, fmax(adjusted, change->p_value * (double)(count - i)));
        change->p_value = adjusted;
        change->verdict = CHANGE_NOISE;
        if (!can_be_tested(diff, change)) {
            change->p_value = NAN;
            change->verdict = CHANGE_UNTESTED;
        } else if (adjusted < DIFF_FALSE_ALARM_RATE) {
            change->verdict = change->excess > 0 ? CHANGE_GREW : CHANGE_SHRANK;
            diff->real_changes++;
        }
    }
}

static bool is_real(const Change *change)
{
    return change->verdict == CHANGE_GREW || change->verdict == CHANGE_SHRANK;
}

static int by_importance(const void *left_change, const void *right_change, void *grouping)
{
    const Change *left = left_change;
    const Change *right = right_change;
    if (is_real(left) != is_real(right))
        return is_real(left) ? -1 : 1;
    if (fabs(left->excess) != fabs(right->excess))
        return fabs(left->excess) < fabs(right->excess) ? 1 : -1;
    if (left->excess != right->excess)
        return left->excess < right->excess ? 1 : -1;
    return strcmp(grouping_group(grouping, left->group)->name,
                  grouping_group(grouping, right->group)->name);
}

static GArray *collect_changes(const Grouping *grouping, bool of_totals)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_auto(IdTable) rows = {0};
    g_autoptr(GArray) totals = totals_of_groups(grouping);
    for (size_t i = 0; i < totals->len; i++) {
        const Total *total = &g_array_index(totals, Total, i);
        Amount amount = of_totals ? total->total : total->self;
        if (amount.value == 0)
            continue;
        uint32_t row = id_table_intern(&rows, total->group, 0, changes->len);
        if (row == changes->len)
            g_array_append_vals(changes, &(Change){.group = total->group}, 1);
        Change *change = &g_array_index(changes, Change, row);
        *(total->metric == JOINT_BEFORE ? &change->before : &change->after) = amount;
    }
    return changes;
}

static bool choose_comparison(const Profile *before, const Profile *after, Compare *compare,
                              GError **error)
{
    bool has_lengths = profile_recorded_ns(before) > 0 && profile_recorded_ns(after) > 0;
    if (*compare == COMPARE_AUTO) {
        bool is_timed = profile_is_timed(before) || profile_is_timed(after);
        *compare = is_timed && has_lengths ? COMPARE_RATES : COMPARE_AMOUNTS;
    }
    if (*compare != COMPARE_RATES || has_lengths)
        return true;
    return fail(error, ERROR_UNSUPPORTED,
                "the %s profile does not say how long it was recorded, so it has no rates; "
                "compare amounts or shares",
                profile_recorded_ns(before) > 0 ? "later" : "earlier");
}

Diff *diff_new(const Profile *before, const Profile *after, MetricId metric,
               const DiffOptions *options, GError **error)
{
    MetricId match;
    Compare compare = options->compare;
    if (!joint_match_metric(before, after, metric, &match, error) ||
        !choose_comparison(before, after, &compare, error))
        return NULL;
    Diff *diff = g_new0(Diff, 1);
    diff->joint = joint_new(before, match, after, metric, options->inlined);
    diff->grouping = grouping_new(diff->joint, &(GroupingOptions){.by = options->by});
    diff->metric = *profile_metric(diff->joint, JOINT_AFTER);
    diff->metric.name =
        profile_intern(diff->joint, joint_metric_name(profile_metric(before, match),
                                                      profile_metric(after, metric)));
    diff->metric.without_count |= profile_metric(before, match)->without_count;
    g_autofree Amount *wholes = totals_of_metrics(diff->joint);
    diff->before = wholes[JOINT_BEFORE];
    diff->after = wholes[JOINT_AFTER];
    diff->changes = collect_changes(diff->grouping, options->of_totals);
    diff->before_seconds = (double)profile_recorded_ns(before) / NS_PER_SECOND;
    diff->after_seconds = (double)profile_recorded_ns(after) / NS_PER_SECOND;
    diff->compared = compare;
    judge(diff);
    g_array_sort_with_data(diff->changes, by_importance, diff->grouping);
    return diff;
}

void diff_free(Diff *diff)
{
    g_array_unref(diff->changes);
    grouping_free(diff->grouping);
    profile_free(diff->joint);
    g_free(diff);
}

double diff_change_percent(const Change *change)
{
    if (change->before.value == 0 || change->after.value == 0)
        return NAN;
    return 100 * change->excess / ((double)change->after.value - change->excess);
}

double diff_frame_change(const Diff *diff, uint64_t before, uint64_t after, size_t frames)
{
    double expected = expected_growth(diff) * (double)before;
    double larger = fmax(expected, (double)after);
    double chance = diff->metric.without_count
                        ? 0
                        : p_value(diff, &(Amount){.value = before}, &(Amount){.value = after});
    bool is_clear = chance * (double)frames < DIFF_FALSE_ALARM_RATE;
    return is_clear && larger > 0 ? ((double)after - expected) / larger : 0;
}
