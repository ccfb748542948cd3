#include "daemon/watch/news.h"

#include "daemon/memo.h"
#include "store/deployment_log.h"
#include "store/rollout.h"

static bool log_events(Store *store, const char *host, const Ticket *ticket, GError **error)
{
    DeploymentEvent event = {
        .time_ns = ticket->deployed_ns,
        .host = host,
        .path = ticket->path,
        .action = ACTION_DEPLOYED,
        .attempt_id = ticket->attempt,
        .original_hash = ticket->original_hash,
        .candidate_hash = ticket->candidate_hash,
    };
    if (ticket->deployed_ns && !store_log_event(store, &event, error))
        return false;
    event.time_ns = ticket->ended_ns;
    event.action = ticket->ending;
    event.reason = ticket->reason;
    return !ticket->ending || store_log_event(store, &event, error);
}

static bool bar_if_failed(Store *store, const char *host, const Ticket *ticket, GError **error)
{
    return !ticket_failed_its_watch(ticket) ||
           store_bar_candidate(store, host, ticket->candidate_hash, ticket->reason, error);
}

static bool set_standing(Store *store, const Config *config, const Ticket *ticket,
                         const char *outcome, const char *reason, GError **error)
{
    g_autoptr(Memo) memo = memo_load(store, config, ticket->path, error);
    if (!memo)
        return false;
    memo->attempt = ticket->attempt;
    memo->faults = g_str_equal(outcome, OUTCOME_FAILED) ? memo->faults + 1 : 0;
    memo_set_outcome(memo, outcome, "%s", reason);
    return memo_save(memo, store, config, error);
}

bool news_tell(Store *store, const Config *config, const Ticket *ticket, GError **error)
{
    const char *const still_deployed[] = {ACTION_HEALTHY, ACTION_UNWATCHED, NULL};
    bool is_deployed = !ticket->ending || g_strv_contains(still_deployed, ticket->ending);
    const char *reason =
        ticket->reason ? ticket->reason : "it is being watched, from when the new code first runs";
    return bar_if_failed(store, config->host, ticket, error) &&
           log_events(store, config->host, ticket, error) &&
           set_standing(store, config, ticket, is_deployed ? OUTCOME_DEPLOYED : ticket->ending,
                        reason, error);
}

bool news_tell_stuck(Store *store, const Config *config, const Ticket *ticket, const GError *cause,
                     GError **error)
{
    g_autofree char *reason =
        g_strdup_printf("%s, but it cannot be rolled back: %s", ticket->reason, cause->message);
    return bar_if_failed(store, config->host, ticket, error) &&
           set_standing(store, config, ticket, OUTCOME_DEPLOYED, reason, error);
}
