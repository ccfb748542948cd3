#include "optimize/training.h"

#include "optimize/train_instrumented.h"
#include "optimize/train_recorded.h"

/* Best first. */
typedef enum { WAY_BRANCHES, WAY_INSTRUMENT, WAY_SAMPLES, WAY_COUNT } Way;

static const char *const way_names[WAY_COUNT + 1] = {"branches", "instrument", "samples"};

void trainings_clear(Trainings *trainings)
{
    for (size_t place = 0; place < MOST_MEMBERS; place++)
        training_clear(&trainings->of[place]);
    g_clear_pointer(&trainings->recording, profile_free);
}

static bool is_automatic(const char *source)
{
    return !source || g_str_equal(source, "auto");
}

bool training_check_source(const char *source, GError **error)
{
    if (is_automatic(source) || g_strv_contains(way_names, source))
        return true;
    return fail(error, ERROR_USAGE,
                "--profile takes auto, branches, instrument or samples, not '%s'", source);
}

static void add_obstacle(const Testbed *testbed, Training *training, Way way, const char *obstacle)
{
    g_autofree char *earlier = g_steal_pointer(&training->obstacle);
    training->source = way_names[way];
    if (!is_automatic(testbed->options->source)) {
        training->obstacle = g_strdup(obstacle);
        return;
    }
    monitor_note(testbed->monitor, "no profile by %s: %s", way_names[way], obstacle);
    training->obstacle = g_strdup_printf(
        "%s; by %s: %s", earlier ? earlier : "no profile could be had", way_names[way], obstacle);
}

/* A way that is closed here, or to this binary, leaves it to the next. Else takes `cause`. */
static bool is_obstacle(const Testbed *testbed, GError **cause, GError **error)
{
    if (error_is(*cause, ERROR_UNSUPPORTED) || error_is(*cause, ERROR_LIMIT) ||
        (error_is(*cause, ERROR_DENIED) && is_automatic(testbed->options->source)))
        return true;
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}

static bool try_recording(const Testbed *testbed, Members members, Way way, Trainings *trainings,
                          GError **error)
{
    LayoutBasis basis = way == WAY_BRANCHES ? BY_BRANCHES : BY_SAMPLES;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Profile) recording = train_by_recording(testbed, members, basis, &cause);
    if (!recording && !is_obstacle(testbed, &cause, error))
        return false;
    bool is_used = false;
    FOR_EACH_MEMBER (place, members) {
        const Member *member = &testbed->members[place];
        Training *training = &trainings->of[place];
        if (recording && profile_sufficiency(recording, member->elf, basis).progress > 0) {
            is_used = true;
            if (!training_from_profile(testbed, member, recording, training, error))
                return false;
            continue;
        }
        g_autofree char *nothing =
            g_strdup_printf("the runs of the workload showed nothing of %s", member->name);
        add_obstacle(testbed, training, way, recording ? nothing : cause->message);
    }
    if (is_used && !trainings->recording)
        trainings->recording = g_steal_pointer(&recording);
    return true;
}

static bool try_instrumenting(const Testbed *testbed, Members members, Rewriter *const *rewriters,
                              Trainings *trainings, GError **error)
{
    FOR_EACH_MEMBER (place, members) {
        Training *training = &trainings->of[place];
        g_autoptr(GError) cause = NULL;
        training->source = way_names[WAY_INSTRUMENT];
        training->profile = train_by_instrumenting(testbed, place, rewriters[place], &cause);
        if (training->profile)
            continue;
        if (!is_obstacle(testbed, &cause, error))
            return false;
        add_obstacle(testbed, training, WAY_INSTRUMENT, cause->message);
    }
    return true;
}

static bool use_given_profile(const Testbed *testbed, Members members, Trainings *trainings,
                              GError **error)
{
    FOR_EACH_MEMBER (place, members) {
        if (!training_from_profile(testbed, &testbed->members[place], testbed->options->profile,
                                   &trainings->of[place], error))
            return false;
    }
    return true;
}

bool trainings_get(const Testbed *testbed, Members members, Rewriter *const *rewriters,
                   Trainings *trainings, GError **error)
{
    const OptimizeOptions *options = testbed->options;
    if (options->profile)
        return use_given_profile(testbed, members, trainings, error);
    if (!options_workload(options).command)
        return fail(error, ERROR_USAGE, "there is neither a profile nor a command to take one of");
    for (Way way = 0; way < WAY_COUNT && members; way++) {
        if (!is_automatic(options->source) && !g_str_equal(options->source, way_names[way]))
            continue;
        if (way == WAY_INSTRUMENT
                ? !try_instrumenting(testbed, members, rewriters, trainings, error)
                : !try_recording(testbed, members, way, trainings, error))
            return false;
        FOR_EACH_MEMBER (place, members) {
            if (trainings->of[place].profile)
                members &= ~member_bit(place);
        }
    }
    return true;
}
