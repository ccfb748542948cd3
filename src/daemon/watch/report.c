#include "daemon/watch/report.h"

#include "daemon/tracked_binary.h"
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

static bool set_state(Store *store, const Config *config, const Ticket *ticket, StateEvent event,
                      const char *reason, GError **error)
{
    g_autoptr(TrackedBinary) tracked = tracked_load(store, config, ticket->path, error);
    if (!tracked)
        return false;
    tracked->attempt = ticket->attempt;
    tracked->faults = event == ON_DEPLOYMENT_BROKE ? tracked->faults + 1 : 0;
    tracked_conclude(tracked, event, "%s", reason);
    return tracked_save(tracked, store, config, error);
}

static StateEvent event_of(const Ticket *ticket)
{
    if (g_strcmp0(ticket->ending, ACTION_ROLLED_BACK) == 0)
        return ON_ROLLED_BACK;
    if (g_strcmp0(ticket->ending, ACTION_REPLACED) == 0)
        return ON_FILE_REPLACED;
    return g_strcmp0(ticket->ending, ACTION_FAILED) == 0 ? ON_DEPLOYMENT_BROKE : ON_DEPLOYED;
}

bool report_ticket(Store *store, const Config *config, const Ticket *ticket, GError **error)
{
    const char *reason = ticket->reason
                             ? ticket->reason
                             : "it is being watched; that time starts when the new code first runs";
    return bar_if_failed(store, config->host, ticket, error) &&
           log_events(store, config->host, ticket, error) &&
           set_state(store, config, ticket, event_of(ticket), reason, error);
}

bool report_stuck_rollback(Store *store, const Config *config, const Ticket *ticket,
                           const GError *cause, GError **error)
{
    g_autofree char *reason =
        g_strdup_printf("%s, but it cannot be rolled back: %s", ticket->reason, cause->message);
    return bar_if_failed(store, config->host, ticket, error) &&
           set_state(store, config, ticket, ON_DEPLOYED, reason, error);
}
