#include "trace/select/select.h"

#include "base/order.h"
#include "stats/regression.h"
#include "trace/select/observations.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { LEAST_INPUTS = 4, MOST_COUNTERS = 256, MOST_FOLDS = 12, EVERY_ROW = MOST_FOLDS };

/* Two series move together if they correlate this well. */
static const double TOGETHER = 0.98;
/* A function with this share of another's spread is little more than that one's body. */
static const double SAME_TIME = 0.95;
/* One that was chosen for its count may hold little time, and stands in for none so much larger. */
static const double FAR_LARGER = 2;
/* Counts that correlate this well are one to the model. */
static const double IN_STEP = 0.999;
/* Of two such, the one whose time varies more is kept unless the other costs this share of it. */
static const double CHEAPER = 0.6;
/* The most of the budget that one term of the model may take. Each limit is tried. */
static const double MODEL_SHARES[] = {0.17, 0.3, 0.6};
/* A dearer model leaves less for the other functions, so its error must fall to this share. */
static const double CLEARLY_BETTER = 0.5;
/* The most that one of those others may take of what is left. */
static const double LARGEST_SHARE = 0.6;

/* A column, cut down to the rows that a fit may see. */
typedef struct {
    const FunctionColumn *column;
    double *calls;
    double *seconds;
    double spread;
    double overhead_percent;
} Candidate;

typedef struct {
    size_t rows;
    double *target;
    GArray *candidates; /* by spread, largest first */
    GPtrArray *chosen;  /* of Candidate */
    Regression model;   /* over the chosen */
    double budget_left;
} Fit;

static void clear_candidate(void *candidate)
{
    g_free(((Candidate *)candidate)->calls);
    g_free(((Candidate *)candidate)->seconds);
}

static void fit_clear(Fit *fit)
{
    g_free(fit->target);
    g_array_unref(fit->candidates);
    g_ptr_array_unref(fit->chosen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fit, fit_clear)

static bool is_in_fold(size_t row, size_t fold)
{
    return row % MOST_FOLDS == fold;
}

/* The values outside the fold; `count`, which may be NULL, gets their number. */
static double *without_fold(const double *values, size_t rows, size_t fold, size_t *count)
{
    double *kept = g_new0(double, rows);
    size_t next = 0;
    for (size_t row = 0; row < rows; row++) {
        if (!is_in_fold(row, fold))
            kept[next++] = values[row];
    }
    if (count)
        *count = next;
    return kept;
}

DEFINE_DESCENDING(compare_spreads, Candidate, spread)

static void list_candidates(Fit *fit, const Observations *observations, size_t fold)
{
    g_autofree double *fastest =
        without_fold(observations->fastest_seconds, observations->rows, fold, NULL);
    for (size_t i = 0; i < observations->functions->len; i++) {
        const FunctionColumn *column = &g_array_index(observations->functions, FunctionColumn, i);
        Candidate candidate = {
            .column = column,
            .calls = without_fold(column->calls, observations->rows, fold, NULL),
            .seconds = without_fold(column->seconds, observations->rows, fold, NULL),
        };
        candidate.spread = gsl_stats_sd(candidate.seconds, 1, fit->rows);
        for (size_t row = 0; row < fit->rows; row++)
            candidate.overhead_percent += 100 * candidate.calls[row] * observations->call_seconds /
                                          fastest[row] / (double)fit->rows;
        g_array_append_val(fit->candidates, candidate);
    }
    g_array_sort(fit->candidates, compare_spreads);
}

static bool is_constant(const double *values, size_t count)
{
    return gsl_stats_min(values, 1, count) == gsl_stats_max(values, 1, count);
}

/* A count that varies in its own way is worth keeping, unless the time is the very same. */
static bool adds_nothing(const Candidate *candidate, const Candidate *chosen, size_t rows)
{
    double share = candidate->spread / chosen->spread;
    if (share > FAR_LARGER ||
        !(gsl_stats_correlation(candidate->seconds, 1, chosen->seconds, 1, rows) > TOGETHER))
        return false;
    return share > SAME_TIME || is_constant(candidate->calls, rows) ||
           gsl_stats_correlation(candidate->calls, 1, chosen->calls, 1, rows) > TOGETHER;
}

static Regression fit_model(const Fit *fit, const GPtrArray *candidates)
{
    g_autofree const double **columns = g_new0(const double *, candidates->len + 1);
    for (size_t i = 0; i < candidates->len; i++)
        columns[i] = ((const Candidate *)candidates->pdata[i])->calls;
    return regression_fit(&(RegressionData){fit->rows, candidates->len, columns, fit->target});
}

/* The place of the counter that is called in step with the candidate, or the end. */
static size_t find_twin(const GPtrArray *counters, const Candidate *candidate, size_t rows)
{
    for (size_t i = 0; i < counters->len; i++) {
        const Candidate *other = counters->pdata[i];
        if (gsl_stats_correlation(candidate->calls, 1, other->calls, 1, rows) >= IN_STEP)
            return i;
    }
    return counters->len;
}

/* Cheap functions whose counts vary, with the cheapest of each set that is called in step. */
static GPtrArray *list_counters(const Fit *fit, double most_overhead)
{
    GPtrArray *counters = g_ptr_array_new();
    for (size_t i = 0; i < fit->candidates->len && counters->len < MOST_COUNTERS; i++) {
        Candidate *candidate = &g_array_index(fit->candidates, Candidate, i);
        if (candidate->overhead_percent > most_overhead || is_constant(candidate->calls, fit->rows))
            continue;
        size_t twin = find_twin(counters, candidate, fit->rows);
        if (twin == counters->len)
            g_ptr_array_add(counters, candidate);
        else if (candidate->overhead_percent <
                 CHEAPER * ((Candidate *)counters->pdata[twin])->overhead_percent)
            counters->pdata[twin] = candidate;
    }
    return counters;
}

static void take_if_affordable(Fit *fit, Candidate *candidate, double share,
                               const SelectOptions *options)
{
    if (fit->chosen->len < options->most_functions &&
        candidate->overhead_percent <= share * fit->budget_left) {
        g_ptr_array_add(fit->chosen, candidate);
        fit->budget_left -= candidate->overhead_percent;
    }
}

/* Replaces what was chosen. */
static void choose_terms(Fit *fit, const SelectOptions *options, double share)
{
    g_autoptr(GPtrArray) counters = list_counters(fit, share * options->budget_percent);
    g_ptr_array_set_size(fit->chosen, 0);
    fit->budget_left = options->budget_percent;
    fit->model = fit_model(fit, counters);
    for (size_t term = 0; term < fit->model.term_count; term++) {
        take_if_affordable(fit, counters->pdata[fit->model.columns[term]], 1, options);
        fit->model.columns[term] = term;
    }
    if (fit->chosen->len < fit->model.term_count)
        fit->model = fit_model(fit, fit->chosen);
}

/* The model has first call on the budget: a function may count much work and take little time. */
static void choose_for_model(Fit *fit, const SelectOptions *options)
{
    double best_share = MODEL_SHARES[0];
    double best_error = INFINITY;
    for (size_t i = 0; i < G_N_ELEMENTS(MODEL_SHARES); i++) {
        choose_terms(fit, options, MODEL_SHARES[i]);
        if (fit->model.error < CLEARLY_BETTER * best_error) {
            best_share = MODEL_SHARES[i];
            best_error = fit->model.error;
        }
    }
    choose_terms(fit, options, best_share);
}

/* The function with most total time takes all the time that no other chosen function does. */
static void choose_root(Fit *fit, const SelectOptions *options)
{
    Candidate *root = NULL;
    double longest = 0;
    for (size_t i = 0; i < fit->candidates->len; i++) {
        Candidate *candidate = &g_array_index(fit->candidates, Candidate, i);
        double seconds = gsl_stats_mean(candidate->seconds, 1, fit->rows);
        if (seconds > longest) {
            root = candidate;
            longest = seconds;
        }
    }
    if (root && !g_ptr_array_find(fit->chosen, root, NULL))
        take_if_affordable(fit, root, 1, options);
}

static void choose_by_spread(Fit *fit, const SelectOptions *options)
{
    for (size_t i = 0; i < fit->candidates->len; i++) {
        Candidate *candidate = &g_array_index(fit->candidates, Candidate, i);
        bool is_wanted = candidate->spread > 0 && !g_ptr_array_find(fit->chosen, candidate, NULL);
        for (size_t j = 0; j < fit->chosen->len && is_wanted; j++)
            is_wanted = !adds_nothing(candidate, fit->chosen->pdata[j], fit->rows);
        if (is_wanted)
            take_if_affordable(fit, candidate, LARGEST_SHARE, options);
    }
}

/* Chooses the model's functions and fits it, without looking at the rows of `fold`. */
static Fit fit_without(const Observations *observations, const SelectOptions *options, size_t fold)
{
    Fit fit = {
        .candidates = g_array_new(FALSE, FALSE, sizeof(Candidate)),
        .chosen = g_ptr_array_new(),
    };
    g_array_set_clear_func(fit.candidates, clear_candidate);
    fit.target = without_fold(observations->plain_seconds, observations->rows, fold, &fit.rows);
    list_candidates(&fit, observations, fold);
    choose_for_model(&fit, options);
    return fit;
}

static double predict(const Fit *fit, size_t row)
{
    double seconds = fit->model.intercept;
    for (size_t term = 0; term < fit->model.term_count; term++) {
        const Candidate *candidate = fit->chosen->pdata[fit->model.columns[term]];
        seconds += fit->model.slopes[term] * candidate->column->calls[row];
    }
    return seconds;
}

/* The choice is made afresh for each fold: it too could fit itself to the inputs that it sees. */
static void validate(Selection *selection, const Observations *observations,
                     const SelectOptions *options)
{
    size_t rows = observations->rows;
    g_autofree double *predicted = g_new0(double, rows);
    for (size_t fold = 0; fold < MIN(rows, MOST_FOLDS); fold++) {
        g_auto(Fit) fit = fit_without(observations, options, fold);
        for (size_t row = fold; row < rows; row += MOST_FOLDS)
            predicted[row] = predict(&fit, row);
    }
    for (size_t row = 0; row < rows; row++) {
        ModelPoint point = {g_strdup(first_run(observations->inputs->pdata[row])->input),
                            observations->plain_seconds[row], predicted[row]};
        g_array_append_val(selection->points, point);
        selection->error_percent +=
            100 * fabs(point.predicted_seconds / point.measured_seconds - 1) / (double)rows;
    }
    selection->r_squared = regression_r_squared(observations->plain_seconds, predicted, rows);
}

/* The left-out R² of a line through one parameter; NaN unless it is a number in every input. */
static double score_parameter(const Observations *observations, const char *name)
{
    size_t rows = observations->rows;
    g_autofree double *values = g_new0(double, rows);
    g_autofree double *predicted = g_new0(double, rows);
    for (size_t row = 0; row < rows; row++) {
        const char *value =
            parameters_get(first_run(observations->inputs->pdata[row])->parameters, name);
        if (!value || !parameter_is_number(value))
            return NAN;
        values[row] = g_ascii_strtod(value, NULL);
    }
    for (size_t fold = 0; fold < MIN(rows, MOST_FOLDS); fold++) {
        size_t count;
        g_autofree double *column = without_fold(values, rows, fold, &count);
        g_autofree double *target = without_fold(observations->plain_seconds, rows, fold, NULL);
        Regression line =
            regression_fit(&(RegressionData){count, 1, (const double *[]){column}, target});
        for (size_t row = fold; row < rows; row += MOST_FOLDS)
            predicted[row] = line.intercept + (line.term_count ? line.slopes[0] * values[row] : 0);
    }
    return regression_r_squared(observations->plain_seconds, predicted, rows);
}

static void score_size_alone(Selection *selection, const Observations *observations)
{
    const GArray *parameters = first_run(observations->inputs->pdata[0])->parameters;
    selection->size_r_squared = NAN;
    for (size_t i = 0; i < parameters->len; i++) {
        const char *name = g_array_index(parameters, Parameter, i).name;
        double score = score_parameter(observations, name);
        if (isnan(score) || score <= selection->size_r_squared)
            continue;
        selection->size_r_squared = score;
        g_free(selection->size_parameter);
        selection->size_parameter = g_strdup(name);
    }
}

static void describe_fit(Selection *selection, const Fit *fit, const Observations *observations)
{
    double calls = 0;
    for (size_t i = 0; i < fit->chosen->len; i++) {
        const Candidate *candidate = fit->chosen->pdata[i];
        SelectedFunction function = {
            .name = g_strdup(candidate->column->name),
            .library = g_strdup(candidate->column->library),
            .calls = gsl_stats_mean(candidate->calls, 1, fit->rows),
            .spread_seconds = candidate->spread,
            .overhead_percent = candidate->overhead_percent,
        };
        g_array_append_val(selection->functions, function);
        selection->overhead_percent += function.overhead_percent;
        calls += function.calls * (double)fit->rows;
    }
    for (size_t term = 0; term < fit->model.term_count; term++)
        g_array_index(selection->functions, SelectedFunction, fit->model.columns[term])
            .seconds_per_call = fit->model.slopes[term];
    selection->intercept_seconds = fit->model.intercept;
    selection->size_ratio = observations->all_calls / calls;
    selection->call_seconds = observations->call_seconds;
    selection->startup_seconds = observations->startup_seconds;
    selection->full_overhead_percent = observations->overhead_percent;
}

Selection *trace_select(const GPtrArray *runs, const SelectOptions *options, GError **error)
{
    g_autoptr(Observations) observations = observations_new(runs, error);
    if (!observations)
        return NULL;
    if (observations->rows < LEAST_INPUTS) {
        set_error(error, ERROR_FAILED,
                  "it takes at least %d inputs that were run both plain and traced, and there "
                  "are %zu; add some with 'perfsmith trace run --inputs FILE'",
                  LEAST_INPUTS, observations->rows);
        return NULL;
    }
    g_auto(Fit) fit = fit_without(observations, options, EVERY_ROW);
    choose_root(&fit, options);
    choose_by_spread(&fit, options);
    if (fit.chosen->len == 0) {
        set_error(error, ERROR_FAILED, "no function can be traced within %g%%; raise --overhead",
                  options->budget_percent);
        return NULL;
    }
    Selection *selection = selection_new();
    selection->budget_percent = options->budget_percent;
    describe_fit(selection, &fit, observations);
    validate(selection, observations, options);
    score_size_alone(selection, observations);
    return selection;
}
