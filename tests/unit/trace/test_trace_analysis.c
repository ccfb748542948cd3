/* Selection and comparison, on a simulated program and a machine that is at times much slower. */
#include "support/test.h"
#include "trace/compare/compare.h"
#include "trace/run/run_json.h"
#include "trace/select/select.h"

#include <math.h>

enum { INPUTS = 16 };
enum { MAIN, PARSE, PARSE_BODY, SORT, PRINT, TOKEN, FUNCTIONS };

static const char *const NAMES[] = {"main", "parse", "parse_body", "sort", "print", "token"};
static const double NS_PER_CALL[] = {2e6, 50e3, 100e3, 200e3, 80e3, 10};

typedef struct {
    int rounds;
    int first_input;
    double slow_share; /* of the runs that the machine slows */
    double all_slower;
    double sort_slower;
    double more_sorts;
    const char *selection;
} Scenario;

static TraceRun *simulate(int input, const Scenario *scenario)
{
    double parses = 20 + input * 37 % 100;
    double sorts = round((10 + input * 23 % 61) * (1 + scenario->more_sorts));
    double calls[] = {1, parses, parses, sorts, 15 + input * 7 % 31, 5000 * parses};
    double pace = g_test_rand_double() < scenario->slow_share ? 1.7 : 1;
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(CallFigures));
    double sum = 0;
    for (int i = FUNCTIONS - 1; i >= 0; i--) {
        double self = calls[i] * NS_PER_CALL[i] * pace * g_test_rand_double_range(0.98, 1.02) *
                      (1 + scenario->all_slower + (i == SORT ? scenario->sort_slower : 0));
        sum += self;
        CallFigures figures = {NULL, NAMES[i], calls[i], i == MAIN ? sum : self, self};
        g_array_append_val(functions, figures);
    }
    TraceRun *run = trace_run_new();
    g_autofree char *number = g_strdup_printf("%d", input);
    g_autofree char *size = g_strdup_printf("%.0f", parses);
    parameters_set(run->parameters, "size", size);
    run->input = trace_run_keep(run, number);
    run->tracing = "-P .";
    run->selection = scenario->selection;
    run->plain_seconds = run->span_seconds = run->traced_seconds = sum / 1e9;
    run->probe_seconds = 1e-3 * pace * g_test_rand_double_range(0.98, 1.02);
    run->traced_probe_seconds = run->probe_seconds;
    trace_run_set_functions(run, functions);
    return run;
}

static GPtrArray *campaign(Scenario scenario)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)trace_run_free);
    for (int i = 0; i < MAX(scenario.rounds, 1) * INPUTS; i++)
        g_ptr_array_add(runs, simulate(scenario.first_input + i % INPUTS, &scenario));
    return runs;
}

static Selection *select_from(const GPtrArray *runs)
{
    g_autoptr(GError) error = NULL;
    Selection *selection = trace_select(runs, &(SelectOptions){3, 20}, &error);
    g_assert_no_error(error);
    return selection;
}

static bool has(const Selection *selection, int function)
{
    g_auto(GStrv) flags = selection_flags(selection);
    return g_strv_contains((const char *const *)flags, NAMES[function]);
}

TEST(selects_cheap_distinct_functions_and_predicts)
{
    g_autoptr(GPtrArray) runs = campaign((Scenario){.rounds = 6, .slow_share = 0.2});
    TraceRun *failed = simulate(0, &(Scenario){.all_slower = -0.99});
    failed->failure = "crashed";
    g_ptr_array_add(runs, failed);
    g_autoptr(Selection) selection = select_from(runs);
    g_assert_true(has(selection, MAIN) && has(selection, SORT) && has(selection, PRINT));
    g_assert_true(has(selection, PARSE) != has(selection, PARSE_BODY));
    g_assert_false(has(selection, TOKEN));
    g_assert_cmpfloat(selection->overhead_percent, <=, 3);
    g_assert_cmpfloat(selection->r_squared, >, 0.99);
    g_assert_cmpfloat(selection->size_r_squared, <, 0.9);
}

TEST(a_budget_that_just_holds_the_model_is_spent_on_it)
{
    g_autoptr(GPtrArray) runs = campaign((Scenario){.rounds = 3});
    g_autoptr(Selection) ample = select_from(runs);
    double budget = 1.1 * ample->overhead_percent;
    g_autoptr(Selection) tight = trace_select(runs, &(SelectOptions){budget, 20}, NULL);
    g_assert_cmpfloat(tight->overhead_percent, <=, budget);
    g_assert_cmpfloat(tight->r_squared, >, 0.99);
}

TEST(the_model_holds_on_a_machine_that_is_mostly_slow)
{
    g_autoptr(GPtrArray) runs = campaign((Scenario){.rounds = 3, .slow_share = 0.75});
    g_autoptr(Selection) selection = select_from(runs);
    g_assert_cmpfloat(selection->r_squared, >, 0.99);
}

TEST(times_that_calls_do_not_explain_give_a_poor_score)
{
    g_autoptr(GPtrArray) runs = campaign((Scenario){0});
    for (size_t i = 0; i < runs->len; i++)
        ((TraceRun *)runs->pdata[i])->plain_seconds = g_test_rand_double_range(0.01, 0.03);
    g_autoptr(Selection) selection = select_from(runs);
    g_assert_cmpfloat(selection->r_squared, <, 0.3);
}

/* Of 20 comparisons, those with this verdict that also name `culprit` first, if there is one. */
static int count_verdicts(double old_slow_share, Scenario scenario, TraceVerdict verdict,
                          const char *culprit)
{
    g_autoptr(GPtrArray) training = campaign((Scenario){0});
    g_autoptr(Selection) selection = select_from(training);
    int count = 0;
    for (int trial = 0; trial < 20; trial++) {
        g_autoptr(GPtrArray) old = campaign((Scenario){.rounds = 3, .slow_share = old_slow_share});
        g_autoptr(GPtrArray) new = campaign(scenario);
        g_autoptr(TraceComparison) result =
            trace_compare(old, new, selection, &(CompareOptions){2, 0.05}, NULL);
        const char *first =
            result->moved->len ? g_array_index(result->moved, MovedFunction, 0).name : NULL;
        count += result->verdict == verdict && (!culprit || g_strcmp0(first, culprit) == 0);
    }
    return count;
}

TEST(a_slower_machine_is_no_regression)
{
    g_assert_cmpint(count_verdicts(0, (Scenario){.slow_share = 1}, TRACE_UNCHANGED, NULL), ==, 20);
    g_assert_cmpint(count_verdicts(0.3, (Scenario){.slow_share = 0.7}, TRACE_UNCHANGED, NULL), ==,
                    20);
}

TEST(one_slower_function_shows_through_the_noise)
{
    Scenario scenario = {.slow_share = 0.5, .sort_slower = 0.15};
    g_assert_cmpint(count_verdicts(0.5, scenario, TRACE_REGRESSED, "sort"), ==, 20);
    scenario.sort_slower = -0.15;
    g_assert_cmpint(count_verdicts(0.5, scenario, TRACE_IMPROVED, NULL), ==, 20);
}

TEST(more_calls_are_a_regression_though_the_model_explains_them)
{
    g_assert_cmpint(count_verdicts(0, (Scenario){.more_sorts = 0.2}, TRACE_REGRESSED, "sort"), ==,
                    20);
}

TEST(a_slowdown_of_everything_shows_on_a_steady_machine)
{
    g_assert_cmpint(count_verdicts(0, (Scenario){.all_slower = 0.1}, TRACE_REGRESSED, NULL), ==,
                    20);
}

TEST(the_model_judges_inputs_that_the_baseline_never_ran)
{
    Scenario scenario = {.first_input = 100};
    g_assert_cmpint(count_verdicts(0, scenario, TRACE_UNCHANGED, NULL), ==, 20);
    scenario.sort_slower = 1;
    g_assert_cmpint(count_verdicts(0, scenario, TRACE_REGRESSED, "sort"), ==, 20);
}

/* The machine's pace wanders from pair to pair, and the probe does not see it. */
static void take_turns(GPtrArray *runs, Scenario change)
{
    for (int i = 0; i < 3 * INPUTS; i++) {
        double drift = g_test_rand_double();
        Scenario scenarios[] = {{.all_slower = drift}, change};
        scenarios[1].all_slower = (1 + drift) * (1 + change.all_slower) - 1;
        for (int turn = 0; turn < 2; turn++) {
            int side = (i + turn) % 2;
            TraceRun *run = simulate(i % INPUTS, &scenarios[side]);
            run->round = 1 + i / INPUTS;
            run->pairing = "key";
            run->is_baseline = side == 0;
            run->build.type = run->is_baseline ? BASELINE_BUILD_TYPE : NULL;
            g_ptr_array_add(runs, run);
        }
    }
}

static TraceVerdict verdict_in_turns(Scenario change, double *slowdown_percent)
{
    /* Earlier runs of the new build, on a far slower machine, are no part of the comparison. */
    g_autoptr(GPtrArray) runs = campaign((Scenario){.all_slower = 5});
    g_autoptr(Selection) selection = select_from(runs);
    take_turns(runs, change);
    TraceRun *crashed = runs->pdata[INPUTS + 1];
    crashed->failure = "crashed";
    g_autoptr(TraceComparison) result =
        trace_compare(runs, runs, selection, &(CompareOptions){2, 0.01}, NULL);
    g_assert_true(result->took_turns);
    g_assert_cmpuint(result->new_runs, ==, 3 * INPUTS - 1);
    g_assert_cmpuint(result->new_failures, ==, 1);
    *slowdown_percent = result->slowdown_percent;
    return result->verdict;
}

TEST(builds_that_took_turns_show_a_small_slowdown_of_everything)
{
    double percent;
    g_assert_cmpint(verdict_in_turns((Scenario){0}, &percent), ==, TRACE_UNCHANGED);
    g_assert_cmpint(verdict_in_turns((Scenario){.all_slower = 0.04}, &percent), ==,
                    TRACE_REGRESSED);
    g_assert_cmpfloat_with_epsilon(percent, 4, 1);
    g_assert_cmpint(verdict_in_turns((Scenario){.sort_slower = -0.5}, &percent), ==,
                    TRACE_IMPROVED);
}

TEST(only_different_inputs_need_the_model)
{
    g_autoptr(GPtrArray) old = campaign((Scenario){.rounds = 2});
    g_autoptr(GPtrArray) same = campaign((Scenario){.sort_slower = 1});
    g_autoptr(GPtrArray) others = campaign((Scenario){.first_input = 100});
    const CompareOptions options = {2, 0.01};
    g_autoptr(GError) error = NULL;
    g_autoptr(TraceComparison) result = trace_compare(old, same, NULL, &options, &error);
    g_assert_cmpint(result->verdict, ==, TRACE_REGRESSED);
    g_assert_null(trace_compare(old, others, NULL, &options, &error));
    assert_failure(error, ERROR_NOT_FOUND, "trace select");
}

TEST(too_few_runs_are_an_error_and_not_a_pass)
{
    g_autoptr(GPtrArray) old = campaign((Scenario){0});
    g_autoptr(GPtrArray) new = campaign((Scenario){.all_slower = 1});
    g_autoptr(Selection) selection = select_from(old);
    g_ptr_array_set_size(new, 2);
    g_autoptr(GError) error = NULL;
    g_assert_null(trace_compare(old, new, selection, &(CompareOptions){2, 0.05}, &error));
    assert_failure(error, ERROR_FAILED, "too few");
}

TEST(a_record_survives_storing_and_a_later_version_is_refused)
{
    g_autoptr(TraceRun) run = simulate(3, &(Scenario){.selection = "app"});
    g_autofree char *text = trace_run_to_json(run);
    g_autoptr(TraceRun) read = trace_run_from_json(text, NULL);
    read->plain_seconds = run->plain_seconds;
    read->traced_seconds = run->traced_seconds;
    g_autofree char *again = trace_run_to_json(read);
    g_assert_cmpstr(again, ==, text);
    g_autoptr(GError) error = NULL;
    g_assert_null(trace_run_from_json("{\"version\":2}", &error));
    assert_failure(error, ERROR_UNSUPPORTED, "later release");
}
