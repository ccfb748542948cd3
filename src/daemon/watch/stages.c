#include "daemon/watch/stages.h"

#include "base/clock.h"
#include "daemon/memo.h"
#include "daemon/watch/service.h"
#include "optimize/deploy/stored.h"
#include "store/standing.h"

#define HEALTHY "healthy"
#define UNWATCHED "unwatched"
#define OVERTAKEN "replaced"

enum { FIRST_RETRY_SECONDS = 1, LONGEST_RETRY_SECONDS = 30 };

typedef struct {
    Ticket *ticket;
    bool once;
    Config *config;
    Service service; /* its rule is NULL if the path is not allowed any more */
    Store *store;
} Progress;

/* A ticket that cannot be saved, on a full disk, is no reason not to roll back. */
static bool advance(const Progress *progress, Stage stage)
{
    Context *context = progress->service.context;
    g_autoptr(GError) error = NULL;
    progress->ticket->stage = stage;
    if (!ticket_save(progress->ticket, context->folder, &error))
        context_trouble(context, "watch", progress->ticket->path, error);
    return true;
}

static bool decide(const Progress *progress, const char *ending, const char *reason)
{
    Ticket *ticket = progress->ticket;
    ticket->ending = g_strdup(ending);
    ticket->reason = g_strdup(reason);
    ticket->ended_ns = clock_ns(CLOCK_REALTIME);
    if (g_str_equal(ending, OUTCOME_ROLLED_BACK))
        return advance(progress, STAGE_ROLL_BACK);
    context_log(progress->service.context,
                g_str_equal(ending, OUTCOME_FAILED) ? LOG_ERROR : LOG_INFO, ending, ticket->path,
                "%s", reason);
    return advance(progress, STAGE_REPORT);
}

static bool log_event(const Progress *progress, int64_t time_ns, const char *action,
                      const char *reason, GError **error)
{
    const Ticket *ticket = progress->ticket;
    const DeploymentEvent event = {
        .time_ns = time_ns,
        .host = progress->config->host,
        .path = ticket->path,
        .action = action,
        .attempt_id = ticket->attempt,
        .original_hash = ticket->original_hash,
        .candidate_hash = ticket->candidate_hash,
        .reason = reason,
    };
    return store_log_event(progress->store, &event, error);
}

static const char *outcome_of(const Ticket *ticket)
{
    const char *const still_deployed[] = {HEALTHY, UNWATCHED, NULL};
    return !ticket->ending || g_strv_contains(still_deployed, ticket->ending) ? OUTCOME_DEPLOYED
                                                                              : ticket->ending;
}

/* Tells the store all that has happened so far; it ignores what it has heard before. */
static bool tell_store(Progress *progress, GError **error)
{
    const Ticket *ticket = progress->ticket;
    Store *store = context_store(progress->service.context, &progress->store, error);
    bool is_barred = g_strcmp0(ticket->ending, OUTCOME_ROLLED_BACK) == 0;
    if (!store ||
        (is_barred && !store_bar_candidate(store, progress->config->host, ticket->candidate_hash,
                                           ticket->reason, error)))
        return false;
    if (ticket->deployed_ns && !log_event(progress, ticket->deployed_ns, "deployed", NULL, error))
        return false;
    if (ticket->ending &&
        !log_event(progress, ticket->ended_ns, ticket->ending, ticket->reason, error))
        return false;
    g_autoptr(Memo) memo = memo_load(store, progress->config, ticket->path, error);
    if (!memo)
        return false;
    memo->attempt = ticket->attempt;
    memo_set_outcome(memo, outcome_of(ticket), "%s",
                     ticket->reason ? ticket->reason
                                    : "it is being watched, from when the new code first runs");
    return memo_save(memo, store, progress->config, error);
}

/* The configuration may have been reloaded since the gates were passed. */
static bool may_deploy(const Progress *progress, const Attempt *attempt, GError **error)
{
    const char *path = progress->ticket->path;
    if (!progress->service.rule || !config_hook(progress->config, path))
        return fail(error, ERROR_DENIED, "the configuration no longer allows it, or has no hook");
    if (g_strcmp0(attempt->verdict, "accepted") != 0)
        return fail(error, ERROR_DENIED, "its attempt was not accepted");
    return config_trust(path, error);
}

static bool holds_candidate(const Progress *progress, bool *holds, GError **error)
{
    const Ticket *ticket = progress->ticket;
    g_autoptr(Deployment) deployment = NULL;
    if (!deploy_find(NULL, ticket->path, &progress->service.context->monitor, &deployment, error))
        return false;
    *holds = deployment && g_strcmp0(deployment->deployed_hash, ticket->candidate_hash) == 0;
    return true;
}

static bool deploy(Progress *progress, GError **error)
{
    Context *context = progress->service.context;
    Ticket *ticket = progress->ticket;
    Store *store = context_store(context, &progress->store, error);
    g_autoptr(Attempt) attempt = store ? store_get_attempt(store, ticket->attempt, error) : NULL;
    if (!attempt)
        return false;
    g_free(ticket->original_hash);
    g_free(ticket->candidate_hash);
    ticket->original_hash = g_strdup(attempt->original_hash);
    ticket->candidate_hash = g_strdup(attempt->candidate_hash);

    bool is_deployed;
    if (!holds_candidate(progress, &is_deployed, error))
        return false;
    g_autoptr(GError) cause = NULL;
    is_deployed = is_deployed ||
                  (may_deploy(progress, attempt, &cause) &&
                   deploy_attempt(NULL, store, attempt, ticket->path, &context->monitor, &cause));
    if (error_is(cause, ERROR_NO_SPACE) || error_is(cause, ERROR_CANCELLED)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    if (!is_deployed)
        return decide(progress, OUTCOME_FAILED, cause->message);

    ticket->deployed_ns = clock_ns(CLOCK_REALTIME);
    metrics_add(context->metrics, METRIC_DEPLOYMENTS, 1);
    context_log(context, LOG_INFO, "deployed", ticket->path, "%s", attempt->reason);
    advance(progress, STAGE_RESTART);
    tell_store(progress, NULL);
    return true;
}

static bool restart_and_watch(Progress *progress, GError **error)
{
    Service service = progress->service;
    bool holds;
    if (!holds_candidate(progress, &holds, error))
        return false;
    if (!holds)
        return decide(progress, OVERTAKEN, "someone has replaced the file or rolled it back");
    if (!service.rule)
        return decide(progress, UNWATCHED, "it left the configuration before its watch was over");

    g_autoptr(GError) cause = NULL;
    g_autoptr(Crashes) crashes = crashes_watch(service.path, progress->config->cgroups, &cause);
    if (!crashes)
        context_log(service.context, LOG_WARNING, "watch", service.path,
                    "crashes cannot be seen, so only the health command counts: %s",
                    cause->message);
    service.crashes = crashes;

    g_autofree char *complaint = NULL;
    if (progress->ticket->stage == STAGE_RESTART && !service_restart(&service, &complaint, error))
        return false;
    TrialResult result = TRIAL_FAILED;
    if (!complaint && !(advance(progress, STAGE_WATCH) &&
                        service_try(&service, !progress->once, &result, &complaint, error)))
        return false;
    if (result == TRIAL_FAILED)
        return decide(progress, OUTCOME_ROLLED_BACK, complaint);
    /* After TRIAL_OVERTAKEN the stage comes again, and finds out what the path holds. */
    return result == TRIAL_OVERTAKEN ||
           decide(progress, HEALTHY, "it was watched, and stayed well");
}

static bool roll_back(Progress *progress, GError **error)
{
    Context *context = progress->service.context;
    const Ticket *ticket = progress->ticket;
    bool holds;
    if (!holds_candidate(progress, &holds, error))
        return false;
    if (holds) {
        g_autoptr(Deployment) undone =
            deploy_rollback(NULL, ticket->path, ticket->candidate_hash, &context->monitor, error);
        if (!undone)
            return false;
    }
    metrics_add(context->metrics, METRIC_ROLLBACKS, 1);
    context_log(context, LOG_WARNING, OUTCOME_ROLLED_BACK, ticket->path, "%s", ticket->reason);
    return advance(progress, STAGE_RESTART_ORIGINAL);
}

static bool restart_original(Progress *progress, GError **error)
{
    const Service *service = &progress->service;
    g_autofree char *complaint = NULL;
    if (service->rule && !service_restart(service, &complaint, error))
        return false;
    if (complaint) {
        g_autofree char *reason = progress->ticket->reason;
        progress->ticket->reason = g_strconcat(reason, "; with the original, ", complaint, NULL);
        context_log(service->context, LOG_ERROR, "restart", service->path, "%s", complaint);
    }
    return advance(progress, STAGE_REPORT);
}

static bool take_step(Progress *progress, GError **error)
{
    switch (progress->ticket->stage) {
    case STAGE_DEPLOY:
        return deploy(progress, error);
    case STAGE_RESTART:
    case STAGE_WATCH:
        return restart_and_watch(progress, error);
    case STAGE_ROLL_BACK:
        return roll_back(progress, error);
    case STAGE_RESTART_ORIGINAL:
        return restart_original(progress, error);
    default:
        return tell_store(progress, error) && advance(progress, STAGE_DONE);
    }
}

/* Once the file is deployed, its commands are kept even if a reload drops its section. */
static void follow_config(Progress *progress)
{
    g_autoptr(Config) config = context_config(progress->service.context);
    const BinaryRule *rule = config_rule(config, progress->ticket->path);
    if (!rule && progress->config && progress->ticket->stage != STAGE_DEPLOY)
        return;
    g_clear_pointer(&progress->config, config_unref);
    progress->service.config = progress->config = g_steal_pointer(&config);
    progress->service.rule = rule;
}

void stages_run(Context *context, Ticket *ticket, bool once)
{
    Progress progress = {ticket, once, .service = {.context = context, .path = ticket->path}};
    double pause = FIRST_RETRY_SECONDS;
    while (ticket->stage != STAGE_DONE) {
        g_autoptr(GError) error = NULL;
        follow_config(&progress);
        if (take_step(&progress, &error))
            continue;
        context_trouble(context, "watch", ticket->path, error);
        g_clear_pointer(&progress.store, store_free);
        if (once || !context_sleep(context, pause))
            break;
        pause = MIN(pause * 2, LONGEST_RETRY_SECONDS);
    }
    g_clear_pointer(&progress.store, store_free);
    g_clear_pointer(&progress.config, config_unref);
}
