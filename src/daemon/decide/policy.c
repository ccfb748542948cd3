/* When a hot binary is worth an attempt. */
#include "base/clock.h"
#include "daemon/decide/earlier_build.h"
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

#define CHANGE_BETWEEN_JUDGEMENTS 0.2

Profile *hot_binary_profile(const Round *round, const HotBinary *binary, GError **error)
{
    return history_load_build(round->store, &round->recent, binary->installed->build_id,
                              &round->context->monitor, error);
}

bool hot_binary_earlier_profile(const Round *round, const HotBinary *binary, Profile **profile,
                                GError **error)
{
    const Inspection *installed = binary->installed;
    return earlier_build_load(round->store, round->config, &round->recent, installed->target->path,
                              installed->build_id, &round->context->monitor, profile, error);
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
    tracked->branches = binary->borrows_profile ? 0 : binary->branches;
}

/* Loading the profile is costly, so it is judged again only once its size has changed by much. */
static bool judge_profile(const Round *round, const HotBinary *binary, LayoutBasis basis,
                          GError **error)
{
    Inspection *installed = binary->installed;
    uint64_t count = basis == BY_BRANCHES ? binary->branches : binary->samples;
    double change = fabs((double)count - (double)installed->count_when_judged);
    if (*installed->sufficiency.text && change <= (double)count * CHANGE_BETWEEN_JUDGEMENTS)
        return true;
    g_autoptr(ElfFile) file = elf_file_open(installed->target->path, error);
    g_autoptr(Profile) profile = file ? hot_binary_profile(round, binary, error) : NULL;
    if (!profile)
        return false;
    installed->sufficiency = profile_sufficiency(profile, file, basis);
    installed->count_when_judged = count;
    return true;
}

/* Sets `lack` unless the profile is enough. A count in the configuration replaces the rule. */
static bool find_lack(const Round *round, const HotBinary *binary, char **lack, GError **error)
{
    const Config *config = round->config;
    bool counts_branches = config->min_branches != COUNT_NOT_SET;
    LayoutBasis basis = config->min_branches > 0 ? BY_BRANCHES : BY_SAMPLES;
    if (binary->samples == 0) {
        *lack = g_strdup("the samples are of another build than the installed one: its processes "
                         "started before an upgrade, or run in a container");
    } else if (binary->samples < config->min_samples) {
        *lack = g_strdup_printf("it has %" PRIu64 " of %" PRIu64 " samples", binary->samples,
                                config->min_samples);
    } else if (counts_branches && binary->branches < config->min_branches) {
        *lack = g_strdup_printf("it has %" PRIu64 " of %" PRIu64 " branches", binary->branches,
                                config->min_branches);
    } else if (basis == BY_BRANCHES ? !counts_branches : config->min_samples == 0) {
        if (!judge_profile(round, binary, basis, error))
            return false;
        const Sufficiency *sufficiency = &binary->installed->sufficiency;
        *lack = sufficiency->progress < 1 ? g_strdup(sufficiency->text) : NULL;
    }
    return true;
}

/* For a new build that has begun to run, and whose own profile is still thin. */
static bool try_to_borrow(const Round *round, HotBinary *binary, char **why, GError **error)
{
    Inspection *installed = binary->installed;
    if (binary->samples == 0 || installed->target->deployment || installed->has_no_earlier_profile)
        return true;
    g_autoptr(Profile) earlier = NULL;
    if (!hot_binary_earlier_profile(round, binary, &earlier, error))
        return false;
    binary->borrows_profile = earlier != NULL;
    installed->has_no_earlier_profile = !earlier;
    if (earlier)
        *why = g_strdup("this build has not been tried, and the one before it has a profile");
    return true;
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

/* It is tried once for each such deployment and each change of the gates, and then after a rest. */
static bool must_replace_unchecked(const HotBinary *binary, const char *gates, bool has_rested)
{
    const Target *target = binary->installed->target;
    const TrackedBinary *tracked = binary->tracked;
    if (!target->deployed_was_never_checked || rewriter_why_unchecked(&(BoltOptions){0}))
        return false;
    bool was_tried = tracked->time_ns / NS_PER_SECOND >= target->deployment->time &&
                     g_strcmp0(gates, tracked->gates) == 0;
    return !was_tried || has_rested;
}

/* Sets `why` to the reason for an attempt, if there is one. */
static bool find_reason(Round *round, HotBinary *binary, bool is_known, char **why, GError **error)
{
    const Config *config = round->config;
    const TrackedBinary *tracked = binary->tracked;
    bool is_deployed = binary->installed->target->deployment != NULL;
    double age = seconds_away(tracked->time_ns);
    bool has_rested = age >= config->retry_after;
    g_autofree char *gates = workspace_gates(config, tracked->path);
    if (!is_deployed && !is_known)
        *why = g_strdup("this build has not been tried");
    else if (!is_deployed && g_strcmp0(gates, tracked->gates) != 0)
        *why = g_strdup("its hook or its commands have changed");
    else if (is_known && config->min_branches > 0 && tracked->branches == 0 &&
             tracked->result != STATE_ROLLED_BACK)
        *why = g_strdup("it now has enough branches of its own");
    else if (must_replace_unchecked(binary, gates, has_rested || !is_known))
        *why = g_strdup("the deployed file was never checked");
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
    const Deployment *deployment = binary->installed->target->deployment;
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

    g_autofree char *lack = NULL;
    g_autofree char *why = NULL;
    if (!find_lack(round, binary, &lack, error) ||
        (lack && !is_known && !try_to_borrow(round, binary, &why, error)) ||
        (!lack && !find_reason(round, binary, is_known, &why, error)))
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
