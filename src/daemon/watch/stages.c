#include "daemon/watch/stages.h"

#include "base/clock.h"
#include "daemon/watch/report.h"
#include "daemon/watch/service.h"
#include "deploy/package.h"
#include "deploy/stored.h"
#include "store/rollout.h"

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
        context_log_fault(context, "watch", progress->ticket->path, error);
    return true;
}

static bool decide(const Progress *progress, const char *ending, const char *reason)
{
    Ticket *ticket = progress->ticket;
    ticket->ending = g_strdup(ending);
    ticket->reason = g_strdup(reason);
    ticket->ended_ns = clock_ns(CLOCK_REALTIME);
    if (ticket_failed_its_watch(ticket))
        return advance(progress, STAGE_ROLL_BACK);
    context_log(progress->service.context,
                g_str_equal(ending, ACTION_FAILED) ? LOG_ERROR : LOG_INFO, ending, ticket->path,
                "%s", reason);
    return advance(progress, STAGE_REPORT);
}

static bool tell_store(Progress *progress, GError **error)
{
    Store *store = context_store(progress->service.context, &progress->store, error);
    return store && report_ticket(store, progress->config, progress->ticket, error);
}

/* The configuration may have been reloaded, or its commands changed, since the gates. */
static bool may_deploy(const Progress *progress, const Attempt *attempt, GError **error)
{
    const Ticket *ticket = progress->ticket;
    const BinaryRule *rule = progress->service.rule;
    if (!rule || !config_hook(progress->config, ticket->path))
        return fail(error, ERROR_DENIED, "the configuration no longer allows it, or has no hook");
    if (g_strcmp0(attempt->verdict, "accepted") != 0)
        return fail(error, ERROR_DENIED, "its attempt was not accepted");
    if (attempt_was_never_checked(attempt) && !rule->unchecked)
        return fail(error, ERROR_DENIED, "its candidate was never checked against its original");
    if (ticket->candidate_hash && g_strcmp0(ticket->candidate_hash, attempt->candidate_hash) != 0)
        return fail(error, ERROR_DENIED, "its attempt names another file than the tested one");
    /* A command that cannot run would bar a good candidate, for a whole fleet. */
    return config_trust(ticket->path, error) && config_trust_command(rule, rule->restart, error) &&
           config_trust_command(rule, rule->health, error);
}

/* Sets `obstacle` if it cannot be deployed, and fails where trying again may help. */
static bool put_in_place(Progress *progress, GError **obstacle, GError **error)
{
    Context *context = progress->service.context;
    Ticket *ticket = progress->ticket;
    Store *store = context_store(context, &progress->store, error);
    if (!store)
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Attempt) attempt = store_get_attempt(store, ticket->attempt, &cause);
    if (attempt && may_deploy(progress, attempt, &cause)) {
        package_warn_if_owned(ticket->path, &context->monitor);
        g_free(ticket->original_hash);
        g_free(ticket->candidate_hash);
        ticket->original_hash = g_strdup(attempt->original_hash);
        ticket->candidate_hash = g_strdup(attempt->candidate_hash);
        /* With the hash on disk, a daemon that is killed now needs no store to go on. */
        if (ticket_save(ticket, context->folder, &cause) &&
            deploy_attempt(NULL, store, attempt, ticket->path, &context->monitor, &cause))
            return true;
    }
    bool may_pass = attempt ? error_is(cause, ERROR_NO_SPACE) || error_is(cause, ERROR_CANCELLED)
                            : !error_is(cause, ERROR_NOT_FOUND);
    g_propagate_error(may_pass ? error : obstacle, g_steal_pointer(&cause));
    return !may_pass;
}

/* A file that cannot be read just now may still be the candidate, so that is a failure. */
static bool find_latest(const Progress *progress, Deployment **latest, GError **error)
{
    const char *path = progress->ticket->path;
    if (!deploy_find_latest(NULL, path, &progress->service.context->monitor, latest, error))
        return false;
    return !*latest || (*latest)->state != DEPLOYMENT_UNREADABLE ||
           fail(error, ERROR_FAILED, "%s cannot be read", path);
}

static bool is_candidate_in_place(const Ticket *ticket, const Deployment *latest)
{
    return latest && latest->state == DEPLOYMENT_ACTIVE &&
           g_strcmp0(latest->deployed_hash, ticket->candidate_hash) == 0;
}

static bool deploy(Progress *progress, GError **error)
{
    Context *context = progress->service.context;
    Ticket *ticket = progress->ticket;
    g_autoptr(Deployment) latest = NULL;
    if (!find_latest(progress, &latest, error))
        return false;
    g_autoptr(GError) obstacle = NULL;
    if (!is_candidate_in_place(ticket, latest) && !put_in_place(progress, &obstacle, error))
        return false;
    if (obstacle)
        return decide(progress, ACTION_FAILED, obstacle->message);

    ticket->deployed_ns = clock_ns(CLOCK_REALTIME);
    metrics_add(context->metrics, METRIC_DEPLOYMENTS, 1);
    context_log(context, LOG_INFO, ACTION_DEPLOYED, ticket->path,
                "the candidate of attempt %" G_GINT64_FORMAT " is in place", ticket->attempt);
    advance(progress, STAGE_RESTART);
    tell_store(progress, NULL);
    return true;
}

static bool restart_and_watch(Progress *progress, GError **error)
{
    Service service = progress->service;
    service.file_version = service_file_version(service.path);
    g_autoptr(Deployment) latest = NULL;
    if (!find_latest(progress, &latest, error))
        return false;
    if (!latest)
        return decide(progress, ACTION_ROLLED_BACK, BY_HAND);
    if (!is_candidate_in_place(progress->ticket, latest))
        return decide(progress, ACTION_REPLACED, "someone has replaced the file");
    if (!service.rule)
        return decide(progress, ACTION_UNWATCHED,
                      "its section was removed from the configuration before its watch was over");

    g_autoptr(GError) cause = NULL;
    g_autoptr(Crashes) crashes = crashes_watch(service.path, progress->config->cgroups, &cause);
    if (!crashes)
        context_log(service.context, LOG_WARNING, "watch", service.path,
                    "crashes cannot be seen, so only the health command counts: %s",
                    cause->message);
    service.crashes = crashes;

    g_autofree char *complaint = NULL;
    if (progress->ticket->stage == STAGE_RESTART &&
        !service_restart_candidate(&service, &complaint, error))
        return false;
    WatchResult result = WATCH_FAILED;
    if (!complaint && !(advance(progress, STAGE_WATCH) &&
                        service_watch(&service, !progress->once, &result, &complaint, error)))
        return false;
    if (result == WATCH_FAILED)
        return decide(progress, ACTION_ROLLED_BACK, complaint);
    /* After WATCH_OVERTAKEN the stage comes again, and finds out what the path holds. */
    return result == WATCH_OVERTAKEN ||
           decide(progress, ACTION_HEALTHY, "the service stayed healthy through its watch");
}

static bool restore_original(const Progress *progress, GError **error)
{
    const Ticket *ticket = progress->ticket;
    g_autoptr(Deployment) latest = NULL;
    if (!find_latest(progress, &latest, error))
        return false;
    if (!is_candidate_in_place(ticket, latest))
        return true;
    g_autoptr(Deployment) undone = deploy_rollback(NULL, ticket->path, ticket->candidate_hash,
                                                   &progress->service.context->monitor, error);
    return undone != NULL;
}

static bool roll_back(Progress *progress, GError **error)
{
    Context *context = progress->service.context;
    const Ticket *ticket = progress->ticket;
    g_autoptr(GError) cause = NULL;
    if (!restore_original(progress, &cause)) {
        if (context_store(context, &progress->store, NULL))
            report_stuck_rollback(progress->store, progress->config, ticket, cause, NULL);
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    metrics_add(context->metrics, METRIC_ROLLBACKS, 1);
    context_log(context, LOG_WARNING, ACTION_ROLLED_BACK, ticket->path, "%s", ticket->reason);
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
    if (ticket->is_resumed)
        progress.service.resumed_at = monotonic_seconds();
    double pause = FIRST_RETRY_SECONDS;
    while (ticket->stage != STAGE_DONE) {
        g_autoptr(GError) error = NULL;
        follow_config(&progress);
        if (take_step(&progress, &error))
            continue;
        context_log_fault(context, "watch", ticket->path, error);
        g_clear_pointer(&progress.store, store_free);
        if (once || !context_sleep(context, pause))
            break;
        pause = MIN(pause * 2, LONGEST_RETRY_SECONDS);
    }
    g_clear_pointer(&progress.store, store_free);
    g_clear_pointer(&progress.config, config_unref);
}
