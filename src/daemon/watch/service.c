#include "daemon/watch/service.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/id_table.h"
#include "daemon/decide/workspace.h"
#include "deploy/running.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { TICK_MS = 200, QUOTED_OUTPUT_SIZE = 200 };

/* Keeps up with the crashes for a moment. `fd` may be -1; true once it is readable. */
static bool tick(const Service *service, int fd)
{
    struct pollfd waits[] = {{fd, POLLIN}, {service->context->monitor.cancel_fd, POLLIN}};
    bool is_woken = poll(waits, G_N_ELEMENTS(waits), TICK_MS) > 0;
    if (service->crashes)
        crashes_update(service->crashes);
    return is_woken;
}

static char *last_output(int fd)
{
    char text[QUOTED_OUTPUT_SIZE + 1] = {0};
    off_t size = fd > 0 ? lseek(fd, 0, SEEK_END) : 0;
    if (size <= 0 || pread(fd, text, QUOTED_OUTPUT_SIZE, MAX(size - QUOTED_OUTPUT_SIZE, 0)) <= 0)
        return g_strdup("");
    return g_strconcat(": ", g_strstrip(text), NULL);
}

/* A command that cannot be started has not shown the service to be well either. */
static bool run_command(const Service *service, const char *name, ChildOptions options,
                        char **complaint, GError **error)
{
    g_auto(GStrv) environment = workspace_environment(service->path, NULL);
    options.envp = environment;
    /* `make restart` and its like run what they find in the folder. */
    const char *directory = service->rule->directory;
    options.directory =
        directory && (options.user || config_trust(directory, NULL)) ? directory : "/";
    options.time_limit = service->rule->command_time_limit;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Child) child = config_trust_command(service->rule, options.argv, &cause)
                                 ? child_start(&options, &cause)
                                 : NULL;
    if (!child) {
        *complaint = g_strdup_printf("the %s command did not start: %s", name, cause->message);
        return true;
    }
    while (!tick(service, child_done_fd(child)))
        continue;
    ChildResult result;
    if (!child_wait(child, &service->context->monitor, &result, error))
        return false;
    if (!child_succeeded(&result)) {
        g_autofree char *ending = child_describe(&result);
        g_autofree char *output = last_output(options.output_fd);
        *complaint = g_strdup_printf("the %s command %s%s", name, ending, output);
    }
    return true;
}

static double seconds_between_checks(const BinaryRule *rule)
{
    return MIN(rule->health_every, rule->watch);
}

/*
 * The machine may have just booted. So the service gets as long as a restart would give it: the
 * time for that command, and the time until the first check.
 */
static bool may_be_starting(const Service *service)
{
    const BinaryRule *rule = service->rule;
    double allowed = rule->command_time_limit + seconds_between_checks(rule);
    return service->resumed_at && monotonic_seconds() < service->resumed_at + allowed;
}

static void log_excused(const Service *service, const char *complaint)
{
    context_log(service->context, LOG_WARNING, "unhealthy", service->path,
                "%s; that does not count yet, since the service may still be starting", complaint);
}

static bool has_crashed(const Service *service)
{
    return service->crashes && crashes_count(service->crashes) >= service->rule->crashes;
}

/* Its output goes nowhere: a service that it starts would hold on to whatever we gave it. */
bool service_restart(const Service *service, char **complaint, GError **error)
{
    const ChildOptions options = {.argv = service->rule->restart, .independent = true};
    return !options.argv || run_command(service, "restart", options, complaint, error);
}

/* A command such as `nginx -s reload` fails until the service is up. */
bool service_restart_candidate(const Service *service, char **complaint, GError **error)
{
    while (service_restart(service, complaint, error)) {
        if (!*complaint || !may_be_starting(service) || has_crashed(service))
            return true;
        log_excused(service, *complaint);
        g_clear_pointer(complaint, g_free);
        double next_try = monotonic_seconds() + seconds_between_checks(service->rule);
        while (monotonic_seconds() < next_try) {
            tick(service, -1);
            if (!monitor_keep_going(&service->context->monitor, error))
                return false;
        }
    }
    return false;
}

static bool check_health(const Service *service, char **complaint, GError **error)
{
    AUTO_FD int output = memfd_create("health", MFD_CLOEXEC);
    const ChildOptions options = {
        .argv = service->rule->health,
        .user = service->config->user,
        .output_fd = MAX(output, 0),
        .error_fd = MAX(output, 0),
    };
    return !options.argv || run_command(service, "health", options, complaint, error);
}

static bool is_running_new_code(const Service *service)
{
    if (service->rule->restart || (service->crashes && crashes_saw_it_run(service->crashes)))
        return true;
    g_autoptr(GHashTable) found = running_find((const char *[]){service->path, NULL});
    const GArray *runners = g_hash_table_lookup(found, service->path);
    for (guint i = 0; i < runners->len; i++) {
        if (!g_array_index(runners, RunningProcess, i).is_stale)
            return true;
    }
    return false;
}

typedef struct {
    double end; /* 0 until the new code runs */
    double next_check;
    uint64_t failures;
    bool has_passed;
    bool is_over;
    WatchResult result;
    char *complaint;
} HealthChecks;

/* With the time, since a file system may give the next file the same inode. */
uint64_t service_file_version(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    return hash_mix(hash_mix(status.st_ino, status.st_mtim.tv_sec), status.st_mtim.tv_nsec);
}

static void end_checks(HealthChecks *checks, WatchResult result, char *complaint)
{
    checks->is_over = true;
    checks->result = result;
    checks->complaint = complaint;
}

/* A watch ends well only with a check that passes. */
static bool check(const Service *service, HealthChecks *checks, GError **error)
{
    const BinaryRule *rule = service->rule;
    bool is_excused = !checks->has_passed && may_be_starting(service);
    g_autofree char *complaint = NULL;
    if (checks->end) {
        if (!check_health(service, &complaint, error))
            return false;
        checks->has_passed |= !complaint;
    } else if (is_running_new_code(service)) {
        checks->end = monotonic_seconds() + rule->watch;
    }

    double now = monotonic_seconds();
    checks->next_check = now + seconds_between_checks(rule);
    if (complaint && is_excused) {
        log_excused(service, complaint);
        /* The time that it takes to start is not time in service. */
        checks->end = now + rule->watch;
        return true;
    }
    checks->failures = complaint ? checks->failures + 1 : 0;
    if (checks->failures >= rule->health_failures)
        end_checks(checks, WATCH_FAILED, g_steal_pointer(&complaint));
    else if (complaint)
        context_log(service->context, LOG_WARNING, "unhealthy", service->path, "%s", complaint);
    else if (checks->end && now >= checks->end)
        end_checks(checks, WATCH_PASSED, NULL);
    return true;
}

bool service_watch(const Service *service, bool may_wait, WatchResult *result, char **complaint,
                   GError **error)
{
    HealthChecks checks = {0};
    while (!checks.is_over && !has_crashed(service)) {
        if (!monitor_keep_going(&service->context->monitor, error))
            return false;
        if (service_file_version(service->path) != service->file_version)
            end_checks(&checks, WATCH_OVERTAKEN, NULL);
        else if (monotonic_seconds() < checks.next_check)
            tick(service, -1);
        else if (!check(service, &checks, error))
            return false;
        else if (!checks.end && !may_wait)
            return fail(error, ERROR_CANCELLED, "nothing runs the new code yet");
    }
    if (checks.result == WATCH_PASSED && has_crashed(service))
        end_checks(&checks, WATCH_FAILED,
                   g_strdup_printf("process %d crashed while running the new file",
                                   crashes_last_pid(service->crashes)));
    *result = checks.result;
    *complaint = checks.complaint;
    return true;
}
