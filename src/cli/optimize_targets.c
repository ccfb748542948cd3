#include "cli/optimize_targets.h"

#include "optimize/survey.h"
#include "record/probe.h"

enum { SHOWN_ROWS = 8 };

static void show_ranking(const GArray *ranking, const Monitor *monitor)
{
    static const Column columns[] = {
        {"share", "Share"}, {"samples", "Samples"}, {"binary", "Binary"}, {"choice", "Choice"}, {0},
    };
    g_autoptr(Table) table = table_new(columns);
    for (size_t i = 0; i < ranking->len; i++) {
        const Surveyed *entry = &g_array_index(ranking, Surveyed, i);
        if (i >= SHOWN_ROWS && entry->standing == STANDING_PASSED_OVER)
            continue;
        table_add_number(table, entry->share);
        table_show_as(table, "%.1f%%", entry->share * 100);
        table_add_uint(table, entry->samples);
        table_add_text(table, entry->path);
        table_add_text(table, "chosen");
        if (entry->reason)
            table_show_as(table, "passed over: %s", entry->reason);
    }
    g_autoptr(GString) text = g_string_new("  ");
    table_render(table, FORMAT_TABLE, NULL, text);
    monitor_note(monitor, "%s", g_strchomp(text->str));
}

static void add_paths(GPtrArray *paths, const GArray *ranking, SurveyStanding standing)
{
    for (size_t i = 0; i < ranking->len; i++) {
        const Surveyed *entry = &g_array_index(ranking, Surveyed, i);
        if (entry->standing == standing)
            g_ptr_array_add(paths, g_strdup(entry->path));
    }
}

static bool add_hottest(GPtrArray *paths, const OptimizeArguments *arguments,
                        const Profile *profile, GError **error)
{
    const Monitor *monitor = arguments->options.monitor;
    g_autoptr(GArray) ranking = survey_choose(profile, (size_t)arguments->top, monitor, error);
    if (!ranking)
        return false;
    if (ranking->len > 0)
        show_ranking(ranking, monitor);
    add_paths(paths, ranking, STANDING_CHOSEN);
    if (paths->len == 0)
        monitor_note(monitor, "no eligible binary has enough samples; perfsmith doctor BINARY "
                              "tells how to link one, and --binary names one outright");
    add_paths(paths, ranking, STANDING_INELIGIBLE);
    return true;
}

static bool add_own_program(GPtrArray *paths, const OptimizeOptions *options, GError **error)
{
    const char *name = (options->workload ? options->workload : options->bench)[0];
    g_autofree char *found = g_find_program_in_path(name);
    char *path = find_binary(found ? found : name, error);
    if (path)
        g_ptr_array_add(paths, path);
    return path != NULL;
}

static bool add_surveyed(GPtrArray *paths, const OptimizeArguments *arguments, GError **error)
{
    const OptimizeOptions *options = &arguments->options;
    monitor_stage(options->monitor, "Finding where the time goes");
    g_autoptr(GError) cause = NULL;
    PerfSupport support;
    if (!perf_support_probe(&support, &cause)) {
        monitor_warn(options->monitor, "%s; going on with the command's own executable",
                     cause->message);
        return add_own_program(paths, options, error);
    }
    g_autoptr(Profile) profile = survey_record(options, STDERR_FILENO, error);
    return profile && add_hottest(paths, arguments, profile, error);
}

GPtrArray *optimize_choose_targets(const OptimizeArguments *arguments, const Profile *profile,
                                   GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool done = true;
    if (arguments->binary)
        g_ptr_array_add(paths, g_strdup(arguments->binary));
    else if (arguments->candidate)
        done = add_own_program(paths, &arguments->options, error);
    else if (profile)
        done = add_hottest(paths, arguments, profile, error);
    else
        done = add_surveyed(paths, arguments, error);
    return done ? g_steal_pointer(&paths) : NULL;
}
