#include "optimize/training.h"

typedef struct {
    const char *name;
    bool (*train)(Job *job, Training *training, GError **error);
} Way;

/* Best first. */
static const Way ways[] = {
    {"branches", train_by_branches},
    {"instrument", train_by_instrumenting},
    {"samples", train_by_samples},
};

void training_clear(Training *training)
{
    g_clear_pointer(&training->file.content, g_bytes_unref);
}

static const Way *find_way(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(ways); i++) {
        if (g_str_equal(ways[i].name, name))
            return &ways[i];
    }
    return NULL;
}

bool training_check_source(const char *source, GError **error)
{
    if (!source || g_str_equal(source, "auto") || find_way(source))
        return true;
    return fail(error, ERROR_USAGE,
                "--profile takes auto, branches, instrument or samples, not '%s'", source);
}

bool training_set(Training *training, TrainingFormat format, GBytes *content)
{
    training->file = (TrainingFile){format, content};
    return true;
}

static bool train_by_best_way(Job *job, Training *training, GError **error)
{
    g_autoptr(GString) obstacles = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_autoptr(GError) cause = NULL;
        training->source = ways[i].name;
        if (ways[i].train(job, training, &cause))
            return true;
        if (!error_is(cause, ERROR_DENIED) && !error_is(cause, ERROR_UNSUPPORTED) &&
            !error_is(cause, ERROR_LIMIT)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        monitor_note(job->monitor, "no profile by %s: %s", ways[i].name, cause->message);
        g_string_append_printf(obstacles, "%s%s: %s", i ? "; " : "", ways[i].name, cause->message);
    }
    return fail(error, ERROR_UNSUPPORTED, "no profile could be had (%s)", obstacles->str);
}

bool training_get(Job *job, Training *training, GError **error)
{
    if (job->options->profile)
        return train_from_profile(job, job->options->profile, training, error);
    if (!job_workload(job))
        return fail(error, ERROR_USAGE, "there is neither a profile nor a command to take one of");
    const Way *way = find_way(job->options->source);
    if (!way)
        return train_by_best_way(job, training, error);
    training->source = way->name;
    return way->train(job, training, error);
}
