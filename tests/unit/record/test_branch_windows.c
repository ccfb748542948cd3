/* Look-ahead as the daemon uses it: window after window, with a changing choice of binaries. */
#include "base/clock.h"
#include "record/recorder.h"
#include "support/test.h"

#include <stdlib.h>

#define WINDOW_SECONDS 0.05
enum { MOST_WINDOWS = 1000 };

typedef struct {
    uint64_t shell, others;
} Counts;

static Counts next_window(Recorder *recorder, const char *shell)
{
    recorder_run(recorder, monotonic_seconds() + WINDOW_SECONDS, -1);
    g_autoptr(Profile) profile = recorder_take(recorder);
    g_assert_cmpstr(profile_fact(profile, FACT_BRANCHES), ==, "look-ahead");
    g_assert_nonnull(profile_fact(profile, "bursts kept"));
    Counts counts = {0};
    for (size_t i = 0; i < profile->ranges.edges->len; i++) {
        const Edge *range = &g_array_index(profile->ranges.edges, Edge, i);
        ModuleId module = profile_location(profile, range->from)->module;
        bool is_shell = g_strcmp0(profile_module(profile, module)->path, shell) == 0;
        *(is_shell ? &counts.shell : &counts.others) += range->count;
    }
    return counts;
}

static Counts first_window_with_branches(Recorder *recorder, const char *shell)
{
    Counts counts = {0};
    for (int window = 0; counts.shell < 1000; window++) {
        g_assert_cmpint(window, <, MOST_WINDOWS);
        counts = next_window(recorder, shell);
    }
    return counts;
}

TEST(only_the_chosen_binaries_are_recorded)
{
    if (branch_method_probe(NULL, NULL) != BRANCHES_BY_LOOK_AHEAD) {
        g_test_skip("look-ahead is not used here");
        return;
    }
    g_autofree char *shell = realpath("/bin/sh", NULL);
    char *loop[] = {shell, "-c", "while :; do i=$((i + 1)); done", NULL};
    RecorderOptions options = {
        .target.command = &(ChildOptions){.argv = loop},
        .branches = {.wanted = true, .overhead_percent = 20, .paths = (char *[]){"/other", NULL}},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(Recorder) recorder = recorder_start(&options, &error);
    g_assert_no_error(error);
    for (int window = 0; window < 4; window++) {
        Counts counts = next_window(recorder, shell);
        g_assert_cmpuint(counts.shell + counts.others, ==, 0);
    }

    recorder_set_branch_paths(recorder, (char *[]){shell, NULL});
    for (int window = 0; window < 3; window++)
        g_assert_cmpuint(first_window_with_branches(recorder, shell).others, ==, 0);

    recorder_set_branch_paths(recorder, (char *[]){NULL});
    g_assert_cmpuint(next_window(recorder, shell).shell, ==, 0);

    recorder_set_branch_paths(recorder, NULL);
    g_assert_cmpuint(first_window_with_branches(recorder, shell).others, >, 0);
}
