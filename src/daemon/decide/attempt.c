/* From a hot binary's profile to a verdict, and on to whoever takes the candidate. */
#include "base/text.h"
#include "daemon/decide/round.h"
#include "daemon/decide/workspace.h"
#include "profile/merge.h"

#include <inttypes.h>

/* NULL when the daemon may deploy it. */
static const char *why_a_person_decides(const Config *config, const BinaryResult *result)
{
    const char *path = result->attempt.path;
    if (!config_hook(config, path))
        return "no hook matches it";
    if (attempt_was_never_checked(&result->attempt) && !config_rule(config, path)->unchecked)
        return "its rewrite cannot be checked";
    return result->verdict == VERDICT_UNVERIFIED ? "it has no benchmark" : NULL;
}

static void note_verdict(const Round *round, const HotBinary *binary, const BinaryResult *result)
{
    TrackedBinary *tracked = binary->tracked;
    const Attempt *attempt = &result->attempt;
    const char *verdict = verdict_name(result->verdict);
    bool is_fit = result->verdict == VERDICT_ACCEPTED || result->verdict == VERDICT_UNVERIFIED;
    const char *obstacle = why_a_person_decides(round->config, result);
    g_autofree char *quoted = text_join_command((char *[]){tracked->path, NULL});
    g_autofree char *reason = config_reword(attempt->reason);
    tracked->attempt = attempt->id;
    /* An accepted candidate has still to be deployed. */
    if (result->verdict != VERDICT_ACCEPTED)
        tracked->faults = 0;
    if (is_fit && obstacle)
        tracked_conclude(tracked, ON_LEFT_TO_A_PERSON,
                         "%s, so it is left to you: perfsmith deploy %s --attempt %" PRId64 "%s",
                         obstacle, quoted, attempt->id,
                         attempt_was_never_checked(attempt) ? " --unchecked" : "");
    else
        tracked_conclude(tracked, is_fit ? ON_GATES_PASSED : state_event_of_refusal(verdict), "%s",
                         reason);
    metrics_count_verdict(round->context->metrics, result->verdict);
    context_log(round->context, LOG_INFO, verdict, tracked->path, "%s", tracked->reason);
}

static bool make_candidate(Round *round, const HotBinary *binary, const Profile *profile,
                           GError **error)
{
    const Inspection *installed = binary->installed;
    g_autoptr(Workspace) workspace =
        workspace_new(round->config, installed->target->path, round->context->folder,
                      &round->context->monitor, error);
    if (!workspace)
        return false;
    g_autoptr(Profile) earlier = NULL;
    if (binary->borrows_profile && !hot_binary_earlier_profile(round, binary, &earlier, error))
        return false;
    if (earlier)
        profile_merge(earlier, profile, NULL);
    workspace->options.profile = earlier ?: profile;
    workspace->options.builds.store = round->store;
    const Target *target = installed->target;
    g_autoptr(Optimization) optimization = optimize(&workspace->options, &target, 1, error);
    if (!optimization)
        return false;
    BinaryResult *result = &optimization->results[0];
    result->attempt.host = round->config->host;
    result->attempt.by_daemon = true;
    if (!optimization_store(optimization, round->store, error))
        return false;
    note_verdict(round, binary, result);
    return true;
}

/* An attempt that does not lead to a new deployment leaves the old one in place. */
static void keep_deployment(TrackedBinary *tracked, const Deployment *deployment)
{
    if (!deployment || tracked->result == STATE_ACCEPTED)
        return;
    tracked->attempt = deployment->evidence.attempt;
    tracked_conclude(tracked, ON_DEPLOYMENT_KEPT,
                     "the deployed file stays; the latest attempt ended as %s: %s",
                     state_name(tracked->state), tracked->reason);
}

bool attempt_candidate(Round *round, HotBinary *binary, GError **error)
{
    TrackedBinary *tracked = binary->tracked;
    g_autoptr(Profile) profile = hot_binary_profile(round, binary, error);
    tracked_move(tracked, ON_ATTEMPT_STARTED, "BOLT or the gates are running");
    if (!profile || !tracked_save(tracked, round->store, round->config, error))
        return false;

    g_autoptr(GError) fault = NULL;
    if (!make_candidate(round, binary, profile, &fault)) {
        if (!monitor_keep_going(&round->context->monitor, error))
            return false;
        context_log_fault(round->context, "optimize", tracked->path, fault);
        tracked->attempt = 0;
        tracked->faults++;
        g_autofree char *reason = config_reword(fault->message);
        tracked_conclude(tracked, ON_ATTEMPT_BROKE, "%s", reason);
    }
    hot_binary_remember(round, binary, profile);
    keep_deployment(tracked, binary->installed->target->deployment);
    if (!tracked_save(tracked, round->store, round->config, error))
        return false;
    return tracked->result != STATE_ACCEPTED ||
           watches_add(round->watches, tracked->path, tracked->attempt, NULL, error);
}
