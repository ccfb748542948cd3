#include "daemon/fleet/offer.h"

#include "base/clock.h"
#include "base/text.h"
#include "daemon/decide/workspace.h"
#include "store/deployment_log.h"
#include "store/rollout.h"

#include <inttypes.h>

enum { ROUNDS_AFTER_A_FAULT = 5 };

typedef struct {
    Round *round;
    HotBinary *binary;
    const FleetJob *job;
} Offer;

void offer_leave_to_a_person(TrackedBinary *tracked, const FleetJob *job, const char *why)
{
    g_autofree char *quoted = text_join_command((char *[]){tracked->path, NULL});
    tracked_conclude(tracked, ON_LEFT_TO_A_PERSON,
                     "%s, so it is left to you: perfsmith deploy %s --attempt %" PRId64, why,
                     quoted, job->attempt_id);
}

/* Whether what has happened to this candidate here rules out trying it now. */
static bool rules_out(const Offer *offer, const DeploymentEvent *last)
{
    const Config *config = offer->round->config;
    const TrackedBinary *tracked = offer->binary->tracked;
    if (g_str_equal(last->action, ACTION_REFUSED)) {
        g_autofree char *gates = workspace_gates(config, tracked->path);
        return g_strcmp0(gates, tracked->gates) == 0;
    }
    double age = seconds_away(last->time_ns);
    /* Anything else means that it was deployed once, and that someone took it out again. */
    return !g_str_equal(last->action, ACTION_FAILED) || age < ROUNDS_AFTER_A_FAULT * config->round;
}

static bool check_past(const Offer *offer, bool *is_open, GError **error)
{
    const Inspection *installed = offer->binary->installed;
    const char *hash = offer->job->candidate_hash;
    *is_open = !installed->target->deployment ||
               !g_str_equal(installed->target->deployment->deployed_hash, hash);
    if (!*is_open)
        return true;
    g_autoptr(GPtrArray) events = store_list_events(offer->round->store, offer->round->config->host,
                                                    installed->target->path, 0, error);
    for (guint i = 0; events && i < events->len; i++) {
        const DeploymentEvent *event = events->pdata[i];
        if (g_strcmp0(event->candidate_hash, hash) == 0) {
            *is_open = !rules_out(offer, event);
            break;
        }
    }
    return events != NULL;
}

static bool save(const Offer *offer, GError **error)
{
    return tracked_save(offer->binary->tracked, offer->round->store, offer->round->config, error);
}

/* While an earlier candidate is deployed, that stays the result. */
static bool save_as(const Offer *offer, StateEvent event, const char *reason, GError **error)
{
    TrackedBinary *tracked = offer->binary->tracked;
    if (offer->binary->installed->target->deployment) {
        tracked_move(tracked, event, "%s", reason);
    } else {
        tracked->attempt = offer->job->attempt_id;
        tracked_conclude(tracked, event, "%s", reason);
    }
    return save(offer, error);
}

static bool remember(const Offer *offer, GError **error)
{
    g_autoptr(Profile) profile = hot_binary_profile(offer->round, offer->binary, error);
    if (profile)
        hot_binary_remember(offer->round, offer->binary, profile);
    return profile != NULL;
}

/* Sets `complaint` unless the candidate is whole, is of this very file, and passes the hook. */
static bool test_here(const Offer *offer, char **complaint, GError **error)
{
    const Round *round = offer->round;
    const Inspection *installed = offer->binary->installed;
    g_autoptr(Workspace) workspace =
        workspace_new(round->config, installed->target->path, round->context->folder,
                      &round->context->monitor, error);
    if (!workspace)
        return false;
    g_autofree char *candidate = scratch_path(workspace->scratch, "fetched");
    if (!store_fetch_file(round->store, offer->job->candidate_hash, candidate, 0600, error))
        return false;
    workspace->options.candidates = (char *[]){candidate, NULL};
    workspace->options.candidates_are_rewrites = true;
    /* The worker has timed it, on a machine that is not serving. */
    workspace->options.skips_timing = true;
    const Target *target = installed->target;
    g_autoptr(Optimization) optimization = optimize(&workspace->options, &target, 1, error);
    if (!optimization)
        return false;
    const BinaryResult *result = &optimization->results[0];
    if (result->verdict != VERDICT_UNVERIFIED)
        *complaint = config_reword(result->attempt.reason);
    else if (g_strcmp0(result->attempt.original_hash, offer->job->original_hash) != 0)
        *complaint = g_strdup("it was made from another file than the one that is here now");
    return true;
}

/* Gives the host's place in the rollout to another. */
static bool step_back(const Offer *offer, StateEvent cause, const char *reason, GError **error)
{
    const char *action = cause == ON_CANDIDATE_REFUSED ? ACTION_REFUSED : ACTION_FAILED;
    const Round *round = offer->round;
    const FleetJob *job = offer->job;
    DeploymentEvent event = {
        .host = round->config->host,
        .path = offer->binary->tracked->path,
        .action = action,
        .attempt_id = job->attempt_id,
        .original_hash = job->original_hash,
        .candidate_hash = job->candidate_hash,
        .reason = reason,
    };
    context_log(round->context, LOG_WARNING, action, event.path, "%s", reason);
    return store_log_event(round->store, &event, error) &&
           rollout_leave(round->store, job, event.host, error) &&
           save_as(offer, cause, reason, error);
}

/* Saves the state unless the answer is to go. */
static bool ask_for_turn(const Offer *offer, Turn *turn, GError **error)
{
    const Round *round = offer->round;
    g_auto(Rollout) rollout = {0};
    if (!rollout_ask(round->store, offer->job, round->config->host, turn, &rollout, error))
        return false;
    if (*turn == TURN_GO)
        return true;
    g_autofree char *reason =
        *turn == TURN_STOPPED
            ? g_strdup_printf("a host rolled the candidate back: %s", rollout.bar)
            : g_strdup_printf("it waits for its turn; of %" PRId64 " hosts before it, %" PRId64
                              " are known to be healthy",
                              rollout.admitted, rollout.healthy);
    return save_as(offer, *turn == TURN_STOPPED ? ON_ROLLOUT_STOPPED : ON_CANDIDATE_OFFERED, reason,
                   error);
}

static bool test_and_deploy(const Offer *offer, GError **error)
{
    Round *round = offer->round;
    g_autofree char *complaint = NULL;
    g_autoptr(GError) fault = NULL;
    if (!remember(offer, error) ||
        !save_as(offer, ON_CANDIDATE_OFFERED, "it is this host's turn, and its hook is running",
                 error))
        return false;
    if (!test_here(offer, &complaint, &fault))
        return monitor_keep_going(&round->context->monitor, error) &&
               step_back(offer, ON_ATTEMPT_BROKE, fault->message, error);
    if (complaint)
        return step_back(offer, ON_CANDIDATE_REFUSED, complaint, error);
    /* A hook takes time, in which another host may have rolled back. */
    Turn turn;
    return ask_for_turn(offer, &turn, error) &&
           (turn != TURN_GO ||
            watches_add(round->watches, offer->binary->tracked->path, offer->job->attempt_id,
                        offer->job->candidate_hash, error));
}

bool offer_consider(Round *round, HotBinary *binary, const FleetJob *job, bool *is_open,
                    GError **error)
{
    const Offer offer = {round, binary, job};
    TrackedBinary *tracked = binary->tracked;
    if (!check_past(&offer, is_open, error))
        return false;
    if (!*is_open || round->context->is_paused)
        return true;
    if (g_strcmp0(tracked->original_hash, job->original_hash) != 0 && !remember(&offer, error))
        return false;
    if (!config_hook(round->config, tracked->path)) {
        *is_open = !binary->installed->target->deployment;
        if (!*is_open)
            return true;
        tracked_move(tracked, ON_CANDIDATE_OFFERED, "a worker has published a candidate");
        offer_leave_to_a_person(tracked, job, "no hook matches it");
        return save(&offer, error);
    }
    Turn turn;
    if (!ask_for_turn(&offer, &turn, error))
        return false;
    *is_open = turn != TURN_STOPPED;
    return turn != TURN_GO || test_and_deploy(&offer, error);
}
