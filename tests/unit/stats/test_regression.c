#include "stats/regression.h"
#include "support/test.h"

enum { ROWS = 30, COLUMNS = 40 };

typedef struct {
    double values[COLUMNS][ROWS];
    const double *columns[COLUMNS];
    double target[ROWS];
} Problem;

static Problem *new_problem(void)
{
    Problem *problem = g_new0(Problem, 1);
    for (size_t column = 0; column < COLUMNS; column++) {
        problem->columns[column] = problem->values[column];
        for (size_t row = 0; row < ROWS; row++)
            problem->values[column][row] = g_test_rand_int_range(0, 1000);
    }
    return problem;
}

static Regression fit(const Problem *problem)
{
    return regression_fit(&(RegressionData){ROWS, COLUMNS, problem->columns, problem->target});
}

static double slope_of(const Regression *model, size_t column)
{
    for (size_t term = 0; term < model->term_count; term++) {
        if (model->columns[term] == column)
            return model->slopes[term];
    }
    return 0;
}

TEST(finds_the_true_columns_among_many)
{
    g_autofree Problem *problem = new_problem();
    for (size_t row = 0; row < ROWS; row++) {
        problem->values[0][row] = 0;
        problem->values[1][row] = 7;
        problem->values[39][row] = problem->values[5][row];
        problem->target[row] = 50 + 2 * problem->values[5][row] + 0.5 * problem->values[17][row];
    }
    Regression model = fit(problem);
    g_assert_cmpuint(model.term_count, ==, 2);
    g_assert_cmpfloat_with_epsilon(model.intercept, 50, 1e-6);
    g_assert_cmpfloat_with_epsilon(slope_of(&model, 5) + slope_of(&model, 39), 2, 1e-9);
    g_assert_cmpfloat_with_epsilon(slope_of(&model, 17), 0.5, 1e-9);
}

TEST(no_slope_is_negative)
{
    g_autofree Problem *problem = new_problem();
    for (size_t row = 0; row < ROWS; row++)
        problem->target[row] = 2000 + 3 * problem->values[2][row] - problem->values[3][row];
    Regression model = fit(problem);
    g_assert_cmpfloat(slope_of(&model, 2), >, 2);
    g_assert_cmpfloat(slope_of(&model, 3), ==, 0);
}

TEST(one_row_gives_its_value)
{
    const double *column = (double[]){4};
    Regression model = regression_fit(&(RegressionData){1, 1, &column, (double[]){9}});
    g_assert_cmpuint(model.term_count, ==, 0);
    g_assert_cmpfloat_with_epsilon(model.intercept, 9, 1e-12);
}

TEST(r_squared)
{
    g_assert_cmpfloat_with_epsilon(
        regression_r_squared((double[]){1, 2, 3}, (double[]){1, 2, 4}, 3), 0.5, 1e-12);
}
