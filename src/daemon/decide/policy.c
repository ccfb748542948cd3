/* When a hot binary is worth an attempt. */
#include "base/clock.h"
#include "daemon/decide/fingerprint.h"
#include "daemon/decide/round.h"
#include "daemon/decide/workspace.h"

#include <inttypes.h>
#include <math.h>

enum {
    RICHER_FACTOR = 4,
    DRIFT_CHECKS_PER_PERIOD = 4,
    SECONDS_AFTER_A_FAULT = 15 * 60, /* and twice as long after each further one */
};

Profile *hot_binary_profile(const Round *round, const HotBinary *binary, GError **error)
{
    return history_load_build(round->store, &round->recent, binary->installed->build_id,
                              &round->context->monitor, error);
}

void hot_binary_remember(const Round *round, HotBinary *binary, const Profile *profile)
{
    TrackedBinary *tracked = binary->tracked;
    g_free(tracked->original_hash);
    g_free(tracked->gates);
    g_array_unref(tracked->fingerprint);
    tracked->original_hash = g_strdup(binary->installed->original_hash);
    tracked->gates = workspace_gates(round->config, tracked->path);
    tracked->fingerprint = fingerprint_of(profile);
    tracked->time_ns = clock_ns(CLOCK_REALTIME);
    tracked->branches = binary->branches;
}

/* NULL when the profile is rich enough. */
static char *what_is_lacking(const Config *config, const HotBinary *binary)
{
    if (binary->samples == 0)
        return g_strdup("the samples are of another build than the installed one: its processes "
                        "started before an upgrade, or run in a container");
    if (binary->samples >= config->min_samples && binary->branches >= config->min_branches)
        return NULL;
    return g_strdup_printf(
        "it has %" PRIu64 " of %" PRIu64 " samples and %" PRIu64 " of %" PRIu64 " branches",
        binary->samples, config->min_samples, binary->branches, config->min_branches);
}

/* People deploy and roll back too, and the journal knows better than the store. */
static void follow_journal(TrackedBinary *tracked, const Deployment *deployment)
{
    bool says_deployed = tracked->result == STATE_DEPLOYED;
    if (deployment && (!says_deployed || tracked->attempt != deployment->evidence.attempt)) {
        tracked->attempt = deployment->evidence.attempt;
        tracked_conclude(tracked, ON_DEPLOYED, "it was deployed by hand");
    } else if (!deployment && says_deployed) {
        tracked_conclude(tracked, ON_ROLLED_BACK, "someone has put the original back");
    }
}

/* Sets `why` if the workload has moved. A file deployed by hand starts with its first profile. */
static bool check_drift(Round *round, HotBinary *binary, bool is_known, char **why, GError **error)
{
    Inspection *installed = binary->installed;
    if (is_known && monotonic_seconds() < installed->next_drift_check)
        return true;
    g_autoptr(Profile) profile = hot_binary_profile(round, binary, error);
    if (!profile)
        return false;
    installed->next_drift_check =
        monotonic_seconds() + round->config->period / DRIFT_CHECKS_PER_PERIOD;
    if (!is_known || binary->tracked->fingerprint->len == 0) {
        hot_binary_remember(round, binary, profile);
        return true;
    }
    g_autoptr(GArray) now = fingerprint_of(profile);
    double distance = fingerprint_distance(binary->tracked->fingerprint, now);
    if (distance >= round->config->drift)
        *why = g_strdup_printf("%.0f%% of its time has moved to other functions", distance * 100);
    return true;
}

/* Sets `why` to the reason for an attempt, if there is one. */
static bool find_reason(Round *round, HotBinary *binary, bool is_known, char **why, GError **error)
{
    const Config *config = round->config;
    const TrackedBinary *tracked = binary->tracked;
    bool is_deployed = binary->installed->deployment != NULL;
    double age = seconds_away(tracked->time_ns);
    bool has_rested = age >= config->retry_after;
    g_autofree char *gates = workspace_gates(config, tracked->path);
    if (!is_deployed && !is_known)
        *why = g_strdup("this build has not been tried");
    else if (!is_deployed && g_strcmp0(gates, tracked->gates) != 0)
        *why = g_strdup("its hook or its commands have changed");
    else if (tracked->result == STATE_FAILED &&
             (has_rested || age >= ldexp(SECONDS_AFTER_A_FAULT, tracked->faults - 1)))
        *why = g_strdup("the last attempt could not be carried out");
    else if (!is_deployed && has_rested && tracked->result != STATE_ROLLED_BACK &&
             binary->branches > RICHER_FACTOR * (uint64_t)tracked->branches)
        *why = g_strdup("its profile is much richer than before");
    else if (has_rested || !is_known)
        return check_drift(round, binary, is_known, why, error);
    return true;
}

bool policy_is_due(Round *round, HotBinary *binary, bool *is_due, GError **error)
{
    const Config *config = round->config;
    const Deployment *deployment = binary->installed->deployment;
    TrackedBinary *tracked = binary->tracked;
    bool is_known = g_strcmp0(tracked->original_hash, binary->installed->original_hash) == 0;
    *is_due = false;
    if (!is_known) {
        tracked->attempt = 0;
        tracked->faults = 0;
        g_clear_pointer(&tracked->original_hash, g_free);
        tracked->result = STATE_NONE;
    }
    /* A kill came between the verdict and the deployment. */
    if (tracked->result == STATE_ACCEPTED)
        return watches_add(round->watches, tracked->path, tracked->attempt, NULL, error);
    follow_journal(tracked, deployment);

    g_autofree char *lack = what_is_lacking(config, binary);
    g_autofree char *why = NULL;
    if (!lack && !find_reason(round, binary, is_known, &why, error))
        return false;
    *is_due = why != NULL;
    if (why) {
        tracked_move(tracked, ON_ATTEMPT_DUE, "%s", why);
        context_log(round->context, LOG_INFO, state_name(tracked->state), tracked->path, "%s", why);
    } else if (lack && tracked->result == STATE_NONE) {
        tracked_move(tracked, ON_THIN_PROFILE, "%s", lack);
    } else {
        tracked_show_result(tracked);
    }
    return tracked_save(tracked, round->store, config, error);
}
