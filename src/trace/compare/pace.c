#include "trace/compare/pace.h"

#include "stats/series.h"

#include <math.h>

/*
 * A part's say is this power of its time. With more, one long loop would set the pace; with less,
 * a slower allocator would, since it slows most of the short parts.
 */
static const double VOTE_POWER = 0.5;
/* What had a majority could never be seen to change. These are the most of all the votes. */
static const double PART_SAY = 0.1;
static const double FUNCTION_SAY = 0.45;
/* The probe sees a change of state that hardly moves the program's pace, but it is noisier. */
static const double PROBE_TRUST = 0.7;

/* Of one input. */
typedef struct {
    GPtrArray *votes[BUILDS]; /* a series for each run */
    GArray *weights;          /* of the voters */
    GPtrArray *functions;     /* of the voters */
} Ballot;

static Ballot ballot_new(const Stratum *stratum)
{
    Ballot ballot = {.weights = series_new(), .functions = g_ptr_array_new()};
    for (int build = 0; build < BUILDS; build++) {
        ballot.votes[build] = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        for (size_t i = 0; i < stratum->runs[build]->len; i++)
            g_ptr_array_add(ballot.votes[build], series_new());
    }
    return ballot;
}

static void clear_ballot(void *data)
{
    Ballot *ballot = data;
    g_array_unref(ballot->weights);
    g_ptr_array_unref(ballot->functions);
    for (int build = 0; build < BUILDS; build++)
        g_ptr_array_unref(ballot->votes[build]);
}

static void clear_paces(void *data)
{
    Paces *paces = data;
    for (int build = 0; build < BUILDS; build++) {
        g_array_unref(paces->logs[build]);
        g_array_unref(paces->probes[build]);
    }
    g_array_unref(paces->matches);
}

/* A voter says how far each run's value is from the middle of both builds'. */
static void add_voter(const Ballot *ballot, GArray *const logs[BUILDS], double weight)
{
    double middle = (series_mean(logs[OLD]) + series_mean(logs[NEW])) / 2;
    series_add(ballot->weights, weight);
    for (int build = 0; build < BUILDS; build++) {
        for (size_t i = 0; i < logs[build]->len; i++)
            series_add(ballot->votes[build]->pdata[i], series_at(logs[build], i) - middle);
    }
}

static void add_part(GArray *ballots, const Part *part)
{
    for (size_t i = 0; i < part->times->len && part->kind != PART_WAITING; i++) {
        const PartTimes *times = &g_array_index(part->times, PartTimes, i);
        double time = fmin(times->typical[OLD], times->typical[NEW]);
        if (time < LEAST_TELLING_NS)
            continue;
        g_autoptr(GArray) old = moved_logs(times->nanoseconds[OLD]);
        g_autoptr(GArray) new = moved_logs(times->nanoseconds[NEW]);
        const Ballot *ballot = &g_array_index(ballots, Ballot, times->stratum);
        add_voter(ballot, (GArray *[]){old, new}, pow(time, VOTE_POWER));
        g_ptr_array_add(ballot->functions, (void *)part->segment.function);
    }
}

static double distance(GArray *const logs[BUILDS], const Match *match)
{
    return fabs(series_at(logs[NEW], match->runs[NEW]) - series_at(logs[OLD], match->runs[OLD]));
}

static Match find_match(const Paces *paces, int build, size_t run)
{
    int other = build == OLD ? NEW : OLD;
    Match best = {.gap = INFINITY};
    for (size_t i = 0; i < paces->logs[other]->len; i++) {
        Match match;
        match.runs[build] = run;
        match.runs[other] = i;
        match.gap =
            fmax(distance(paces->logs, &match), PROBE_TRUST * distance(paces->probes, &match));
        if (match.gap < best.gap)
            best = match;
    }
    return best;
}

/* The voters of one function stand together. */
static void limit_functions(const Ballot *ballot)
{
    g_autoptr(GArray) sums = series_new();
    g_autofree size_t *function_of = g_new0(size_t, ballot->weights->len + 1);
    for (size_t i = 0; i < ballot->weights->len; i++) {
        if (i == 0 || !g_str_equal(ballot->functions->pdata[i], ballot->functions->pdata[i - 1]))
            series_add(sums, 0);
        function_of[i] = sums->len - 1;
        g_array_index(sums, double, function_of[i]) += series_at(ballot->weights, i);
    }
    g_autoptr(GArray) limited = g_array_copy(sums);
    series_limit_shares(limited, FUNCTION_SAY);
    for (size_t i = 0; i < ballot->weights->len; i++)
        g_array_index(ballot->weights, double, i) *=
            series_at(limited, function_of[i]) / series_at(sums, function_of[i]);
}

/* False, with zeros, unless every run has a probe. */
static bool take_probes(Paces *paces, const Stratum *stratum)
{
    for (int build = 0; build < BUILDS; build++)
        paces->probes[build] = runs_log_probes(stratum->runs[build], TIME_SPAN);
    if (isfinite(series_mean(paces->probes[OLD]) + series_mean(paces->probes[NEW])))
        return true;
    for (int build = 0; build < BUILDS; build++)
        memset(paces->probes[build]->data, 0, paces->probes[build]->len * sizeof(double));
    return false;
}

static Paces count_votes(const Ballot *ballot, const Stratum *stratum)
{
    Paces paces = {.matches = g_array_new(FALSE, FALSE, sizeof(Match))};
    series_limit_shares(ballot->weights, PART_SAY);
    limit_functions(ballot);
    /* Among few parts, the probe tells which of them has changed. */
    if (take_probes(&paces, stratum))
        add_voter(ballot, paces.probes, ballot->weights->len ? series_mean(ballot->weights) : 1);
    for (int build = 0; build < BUILDS; build++) {
        paces.logs[build] = series_new();
        for (size_t i = 0; i < ballot->votes[build]->len; i++) {
            double pace = series_weighted_median(ballot->votes[build]->pdata[i], ballot->weights);
            series_add(paces.logs[build], isnan(pace) ? 0 : pace);
        }
    }
    for (int build = 0; build < BUILDS; build++) {
        for (size_t i = 0; i < paces.logs[build]->len; i++) {
            Match match = find_match(&paces, build, i);
            g_array_append_val(paces.matches, match);
        }
    }
    return paces;
}

GArray *paces_find(const GArray *strata, const GPtrArray *voters)
{
    g_autoptr(GArray) ballots = g_array_new(FALSE, FALSE, sizeof(Ballot));
    g_array_set_clear_func(ballots, clear_ballot);
    for (size_t i = 0; i < strata->len; i++) {
        Ballot ballot = ballot_new(&g_array_index(strata, Stratum, i));
        g_array_append_val(ballots, ballot);
    }
    for (size_t i = 0; i < voters->len; i++)
        add_part(ballots, voters->pdata[i]);

    GArray *all = g_array_new(FALSE, FALSE, sizeof(Paces));
    g_array_set_clear_func(all, clear_paces);
    for (size_t i = 0; i < ballots->len; i++) {
        Paces paces =
            count_votes(&g_array_index(ballots, Ballot, i), &g_array_index(strata, Stratum, i));
        g_array_append_val(all, paces);
    }
    return all;
}
