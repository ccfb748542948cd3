/*
 * Comparison by segments, of a simulated server that spends nearly all its time in main(), on a
 * machine whose slow state does not slow all code alike.
 */
#include "support/test.h"
#include "trace/compare/compare.h"
#include "trace/run/run_json.h"
#include "trace/run/run_segments.h"

#include <math.h>

enum { INPUTS = 12, ROUNDS = 5, KINDS = 10, SLOWED_KIND = 3, TRIALS = 10 };

/* main() calls one of these to start each kind of request, and then does the work itself. */
static const char *const MARKERS[KINDS] = {"k0", "k1", "k2", "k3", "k4",
                                           "k5", "k6", "k7", "k8", "k9"};
static const double REQUEST_NS = 100e3;
static const double SLOW_STATE = 0.55;

typedef struct {
    double slow_share; /* of the runs */
    double delay;      /* as a share of the run, all of it in one kind of request */
    double sleep;      /* as a share of a fast run, whatever the machine's state */
    double crowding;   /* the share of a run that other processes take; waking takes twice that */
    double wander;     /* how far the slowed kind's time strays from run to run */
    double main_slower;
    double plain_noise; /* how far a plain run's time strays from the traced one's */
    double marker_ns;   /* of each call, if they take time at all */
    int rounds;         /* if not the usual number */
    int delayed_inputs; /* if not all */
    bool takes_turns;   /* with the baseline */
    bool has_varying_counts;
    bool has_moved_work; /* to the slowed kind, a little from each of the others */
    bool lacks_probes;
    bool lacks_segments;
} Scenario;

static double jitter(double share)
{
    return g_test_rand_double_range(1 - share, 1 + share);
}

static Segment serve(int kind, int input, double state, const Scenario *scenario)
{
    int count = 60 + (input + 3 * kind) % 7;
    count += scenario->has_varying_counts ? g_test_rand_int_range(-2, 3) : 0;
    if (scenario->has_moved_work)
        count += kind == SLOWED_KIND ? 3 * (KINDS - 1) : -3;
    double sensitivity = 0.85 + 0.3 * (kind * 7 % KINDS) / KINDS;
    double self = count * REQUEST_NS * exp(state * sensitivity) * jitter(0.02);
    self *= 1 + scenario->main_slower;
    if (kind == SLOWED_KIND && (!scenario->delayed_inputs || input < scenario->delayed_inputs))
        self *= (1 + KINDS * scenario->delay) * (scenario->wander ? jitter(scenario->wander) : 1);
    Segment segment = {.function = "main", .count = count, .self = llround(self)};
    segment.events[SEGMENT_START] = (CallEvent){MARKERS[kind], true};
    segment.events[SEGMENT_END] = (CallEvent){"accept", false};
    return segment;
}

static TraceRun *simulate(int input, const Scenario *scenario)
{
    double state = g_test_rand_double() < scenario->slow_share ? SLOW_STATE * jitter(0.1) : 0;
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(Segment));
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(CallFigures));
    CallFigures root = {.name = "main", .calls = 1};
    uint64_t in_markers = 0;
    for (int kind = 0; kind < KINDS; kind++) {
        Segment segment = serve(kind, input, state, scenario);
        CallFigures marker = {.name = MARKERS[kind], .calls = segment.count, .self = 1000};
        marker.self += llround(marker.calls * scenario->marker_ns * exp(state) * jitter(0.02));
        root.self += segment.self;
        in_markers += marker.self;
        g_array_append_val(segments, segment);
        g_array_append_val(functions, marker);
    }
    CallFigures accept = {.name = "accept", .calls = 600, .self = 1000};
    accept.waiting = llround(scenario->sleep * KINDS * 63 * REQUEST_NS * jitter(0.02));
    accept.waiting += llround(2 * scenario->crowding * (double)root.self);
    g_array_append_val(functions, root);
    g_array_append_val(functions, accept);

    TraceRun *run = trace_run_new();
    g_autofree char *number = g_strdup_printf("%d", input);
    run->input = trace_run_keep(run, number);
    run->tracing = "-P main";
    run->plain_seconds = run->span_seconds =
        (double)(root.self + in_markers + accept.waiting) / 1e9 / (1 - scenario->crowding);
    if (scenario->plain_noise)
        run->plain_seconds *= jitter(scenario->plain_noise);
    if (!scenario->lacks_probes)
        run->probe_seconds = run->traced_probe_seconds = 1e-3 * exp(state) * jitter(0.08);
    trace_run_set_functions(run, functions);
    if (!scenario->lacks_segments)
        trace_run_set_segments(run, segments);
    return run;
}

static GPtrArray *campaign(const Scenario *scenario)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)trace_run_free);
    for (int i = 0; i < (scenario->rounds ? scenario->rounds : ROUNDS) * INPUTS; i++)
        g_ptr_array_add(runs, simulate(i % INPUTS, scenario));
    return runs;
}

static GPtrArray *campaign_in_turns(const Scenario *baseline, const Scenario *change)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)trace_run_free);
    for (int i = 0; i < 2 * ROUNDS * INPUTS; i++) {
        bool is_baseline = i % 2 == 0;
        TraceRun *run = simulate(i / 2 % INPUTS, is_baseline ? baseline : change);
        run->round = 1 + i / 2 / INPUTS;
        run->pairing = "key";
        run->is_baseline = is_baseline;
        run->build.type = is_baseline ? BASELINE_BUILD_TYPE : NULL;
        g_ptr_array_add(runs, run);
    }
    return runs;
}

typedef struct {
    TraceVerdict verdict;
    const char *function; /* the one that is named; NULL to check only the verdict */
    const char *after;
    double percent;
} Expected;

static void check(Scenario baseline, Scenario change, Expected expected)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(GPtrArray) old =
            change.takes_turns ? campaign_in_turns(&baseline, &change) : campaign(&baseline);
        g_autoptr(GPtrArray) new = change.takes_turns ? g_ptr_array_ref(old) : campaign(&change);
        g_autoptr(TraceComparison) result =
            trace_compare(old, new, NULL, &(CompareOptions){2, 0.01}, NULL);
        g_assert_cmpint(result->verdict, ==, expected.verdict);
        if (!expected.function)
            continue;
        g_assert_cmpint(result->moved->len, ==, 1);
        const MovedFunction *function = &g_array_index(result->moved, MovedFunction, 0);
        g_assert_cmpstr(function->name, ==, expected.function);
        g_assert_cmpstr(function->after, ==, expected.after);
        g_assert_cmpstr(function->before, ==, expected.after ? "accept" : NULL);
        g_assert_cmpfloat_with_epsilon(function->run_percent, expected.percent,
                                       fabs(expected.percent) / 3);
    }
}

static const Expected UNCHANGED = {TRACE_UNCHANGED};
static const Expected DELAYED = {TRACE_REGRESSED, "main", "k3", 5};

TEST(a_delay_is_found_and_placed_whatever_the_machine_does)
{
    static const double slow_shares[][2] = {{0, 0}, {0.5, 0.5}, {0, 0.8}, {0, 1}, {1, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(slow_shares); i++) {
        Scenario baseline = {.slow_share = slow_shares[i][0]};
        check(baseline, (Scenario){.slow_share = slow_shares[i][1]}, UNCHANGED);
        check(baseline, (Scenario){.slow_share = slow_shares[i][1], .delay = 0.05}, DELAYED);
    }
}

TEST(what_stood_still_while_the_rest_got_faster_is_not_blamed)
{
    Scenario baseline = {.marker_ns = REQUEST_NS};
    Scenario change = {.marker_ns = 0.8 * REQUEST_NS, .takes_turns = true};
    g_autoptr(GPtrArray) runs = campaign_in_turns(&baseline, &change);
    g_autoptr(TraceComparison) result =
        trace_compare(runs, runs, NULL, &(CompareOptions){2, 0.01}, NULL);
    g_assert_cmpint(result->verdict, ==, TRACE_IMPROVED);
    for (size_t i = 0; i < result->moved->len; i++)
        g_assert_cmpstr(g_array_index(result->moved, MovedFunction, i).name, !=, "main");
    g_assert_cmpfloat_with_epsilon(result->moved_percent, -10, 1);
}

TEST(what_stood_still_does_not_cancel_what_the_pairs_show)
{
    Scenario baseline = {.marker_ns = REQUEST_NS, .plain_noise = 0.9};
    Scenario change = baseline;
    change.takes_turns = true;
    change.marker_ns = 1.15 * REQUEST_NS;
    check(baseline, change, (Expected){TRACE_REGRESSED});
    change.marker_ns = 0.85 * REQUEST_NS;
    check(baseline, change, (Expected){TRACE_IMPROVED});
}

TEST(a_gain_is_placed_too)
{
    check((Scenario){.slow_share = 0.5}, (Scenario){.slow_share = 0.5, .delay = -0.05},
          (Expected){TRACE_IMPROVED, "main", "k3", -5});
}

TEST(runs_need_not_make_the_very_same_calls)
{
    Scenario scenario = {.slow_share = 0.5, .has_varying_counts = true};
    check(scenario, scenario, UNCHANGED);
    check(scenario, (Scenario){.slow_share = 0.5, .has_varying_counts = true, .delay = 0.05},
          DELAYED);
}

TEST(work_that_only_moves_between_segments_is_no_change)
{
    check((Scenario){0}, (Scenario){.has_moved_work = true}, UNCHANGED);
}

TEST(a_delay_on_a_few_inputs_is_found)
{
    check((Scenario){.rounds = 20}, (Scenario){.rounds = 20, .delay = 0.15, .delayed_inputs = 5},
          (Expected){TRACE_REGRESSED, "main", "k3", 6});
}

TEST(a_function_cannot_outvote_the_others_with_its_many_segments)
{
    Scenario scenario = {.slow_share = 0.5, .marker_ns = REQUEST_NS / 10};
    Scenario slower = scenario;
    slower.main_slower = 0.3;
    check(scenario, slower, (Expected){TRACE_REGRESSED, "main", NULL, 27});
}

TEST(the_numbers_of_runs_may_differ)
{
    Scenario baseline = {.slow_share = 0.5, .rounds = 11};
    check(baseline, (Scenario){.slow_share = 0.5, .rounds = 2}, UNCHANGED);
    check(baseline, (Scenario){.slow_share = 0.5, .rounds = 2, .delay = 0.05}, DELAYED);
}

TEST(probes_may_be_missing)
{
    check((Scenario){.lacks_probes = true}, (Scenario){.delay = 0.05}, DELAYED);
}

TEST(a_part_that_strays_between_runs_may_stray_between_campaigns)
{
    check((Scenario){.wander = 0.5}, (Scenario){.wander = 0.5, .delay = 0.025}, UNCHANGED);
}

TEST(a_sleep_is_a_delay_but_not_for_outlasting_a_faster_machine)
{
    check((Scenario){.slow_share = 0.5, .sleep = 0.01},
          (Scenario){.slow_share = 0.5, .sleep = 0.11},
          (Expected){TRACE_REGRESSED, "accept", NULL, 8});
    check((Scenario){.slow_share = 1, .sleep = 0.3}, (Scenario){.sleep = 0.3}, UNCHANGED);
}

TEST(a_sleeper_that_queues_for_a_shared_cpu_is_not_blamed)
{
    Scenario baseline = {.sleep = 0.1, .plain_noise = 0.9};
    check(baseline, (Scenario){.sleep = 0.1, .plain_noise = 0.9, .crowding = 0.1}, UNCHANGED);
    check(baseline, (Scenario){.sleep = 0.3, .plain_noise = 0.9, .crowding = 0.02},
          (Expected){TRACE_REGRESSED});
}

TEST(a_baseline_without_segments_is_compared_by_functions)
{
    Scenario baseline = {.lacks_segments = true};
    check(baseline, (Scenario){0}, UNCHANGED);
    check(baseline, (Scenario){.delay = 0.5}, (Expected){TRACE_REGRESSED, "main", NULL, 50});
}

TEST(segments_survive_storing_and_bad_rows_are_left_out)
{
    g_autoptr(TraceRun) run = simulate(0, &(Scenario){0});
    g_autofree char *text = trace_run_to_json(run);
    g_autoptr(GString) damaged = g_string_new(text);
    g_assert_cmpuint(g_string_replace(damaged, "\"stretches\":[",
                                      "\"stretches\":[[1],7,[-1,1,1,0,0,0,0,0],[1,1,99,0,0,0,0,0],",
                                      1),
                     ==, 1);
    g_autoptr(TraceRun) read = trace_run_from_json(damaged->str, NULL);
    g_assert_cmpuint(read->segments->len, ==, KINDS);
    for (size_t i = 0; i < KINDS; i++) {
        const Segment *written = &g_array_index(run->segments, Segment, i);
        g_assert_cmpstr(segment_after(written), ==, MARKERS[i]);
        g_assert_cmpuint(trace_run_segment(read, written)->self, ==, written->self);
        g_assert_cmpuint(trace_run_segment(read, written)->count, ==, written->count);
    }
}

/* A run whose two functions took a millisecond each, and its segments of these times. */
static TraceRun *run_of_two(const char *first, const char *second, uint64_t first_segment,
                            uint64_t second_segment)
{
    const CallFigures figures[] = {{.name = first, .calls = 1, .self = 1000000},
                                   {.name = second, .calls = 1, .self = 1000000}};
    const Segment own[] = {{.function = first, .count = 1, .self = first_segment},
                           {.function = second, .count = 1, .self = second_segment}};
    g_autoptr(GArray) functions =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(CallFigures)), figures, 2);
    g_autoptr(GArray) segments =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Segment)), own, 2);
    TraceRun *run = trace_run_new();
    trace_run_set_functions(run, functions);
    trace_run_set_segments(run, segments);
    return run;
}

TEST(a_function_with_calls_that_never_returned_has_no_segments)
{
    g_autoptr(TraceRun) run = run_of_two("catcher", "thrower", 1000000, 1000001);
    g_assert_cmpuint(run->segments->len, ==, 1);
    g_assert_cmpstr(g_array_index(run->segments, Segment, 0).function, ==, "catcher");
}

TEST(a_name_that_is_no_text_keeps_its_own_segments)
{
    /* Whatever stands for the lone byte sorts on the other side of the second name. */
    g_autoptr(TraceRun) run = run_of_two("a\xff", "a\xf0\x9f\x90\x8c", 111111, 222222);
    g_autofree char *text = trace_run_to_json(run);
    g_autoptr(TraceRun) read = trace_run_from_json(text, NULL);
    const Segment *found = trace_run_segment(read, &(Segment){.function = "a\xf0\x9f\x90\x8c"});
    g_assert_cmpuint(found->self, ==, 222222);
}
