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
    Memo *memo = binary->memo;
    g_free(memo->original_hash);
    g_free(memo->gates);
    g_array_unref(memo->fingerprint);
    memo->original_hash = g_strdup(binary->installed->original_hash);
    memo->gates = workspace_gates(round->config, memo->path);
    memo->fingerprint = fingerprint_of(profile);
    memo->time_ns = clock_ns(CLOCK_REALTIME);
    memo->branches = binary->branches;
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

/* People deploy and roll back too, and the journal knows better than the memo. */
static void follow_journal(Memo *memo, const Deployment *deployment)
{
    bool says_deployed = g_strcmp0(memo->outcome, OUTCOME_DEPLOYED) == 0;
    if (deployment && (!says_deployed || memo->attempt != deployment->evidence.attempt)) {
        memo->attempt = deployment->evidence.attempt;
        memo_set_outcome(memo, OUTCOME_DEPLOYED, "it was deployed by hand");
    } else if (!deployment && says_deployed) {
        memo_set_outcome(memo, OUTCOME_ROLLED_BACK, "someone has put the original back");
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
    if (!is_known || binary->memo->fingerprint->len == 0) {
        hot_binary_remember(round, binary, profile);
        return true;
    }
    g_autoptr(GArray) now = fingerprint_of(profile);
    double distance = fingerprint_distance(binary->memo->fingerprint, now);
    if (distance >= round->config->drift)
        *why = g_strdup_printf("%.0f%% of its time has moved to other functions", distance * 100);
    return true;
}

/* Sets `why` to the reason for an attempt, if there is one. */
static bool find_reason(Round *round, HotBinary *binary, bool is_known, char **why, GError **error)
{
    const Config *config = round->config;
    const Memo *memo = binary->memo;
    bool is_deployed = binary->installed->deployment != NULL;
    double age = seconds_away(memo->time_ns);
    bool has_rested = age >= config->retry_after;
    g_autofree char *gates = workspace_gates(config, memo->path);
    if (!is_deployed && !is_known)
        *why = g_strdup("this build has not been tried");
    else if (!is_deployed && g_strcmp0(gates, memo->gates) != 0)
        *why = g_strdup("its hook or its commands have changed");
    else if (g_strcmp0(memo->outcome, OUTCOME_FAILED) == 0 &&
             (has_rested || age >= ldexp(SECONDS_AFTER_A_FAULT, memo->faults - 1)))
        *why = g_strdup("the last attempt could not be carried out");
    else if (!is_deployed && has_rested && g_strcmp0(memo->outcome, OUTCOME_ROLLED_BACK) != 0 &&
             binary->branches > RICHER_FACTOR * (uint64_t)memo->branches)
        *why = g_strdup("its profile is much richer than before");
    else if (has_rested || !is_known)
        return check_drift(round, binary, is_known, why, error);
    return true;
}

bool policy_is_due(Round *round, HotBinary *binary, bool *is_due, GError **error)
{
    const Config *config = round->config;
    const Deployment *deployment = binary->installed->deployment;
    Memo *memo = binary->memo;
    bool is_known = g_strcmp0(memo->original_hash, binary->installed->original_hash) == 0;
    *is_due = false;
    if (!is_known) {
        memo->attempt = 0;
        memo->faults = 0;
        g_clear_pointer(&memo->original_hash, g_free);
        g_clear_pointer(&memo->outcome, g_free);
    }
    /* A kill came between the verdict and the deployment. */
    if (g_strcmp0(memo->outcome, OUTCOME_ACCEPTED) == 0)
        return watches_add(round->watches, memo->path, memo->attempt, NULL, error);
    follow_journal(memo, deployment);

    g_autofree char *lack = what_is_lacking(config, binary);
    if (lack && !memo->outcome)
        return memo_save_as(memo, round->store, config, "collecting", lack, error);
    g_autofree char *why = NULL;
    if (!lack && !find_reason(round, binary, is_known, &why, error))
        return false;
    if (!why)
        return memo_save(memo, round->store, config, error);
    *is_due = true;
    context_log(round->context, LOG_INFO, "queued", memo->path, "%s", why);
    return memo_save_as(memo, round->store, config, "queued", why, error);
}
