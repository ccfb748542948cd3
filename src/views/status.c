#include "views/status.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/when.h"
#include "deploy/running.h"
#include "deploy/stored.h"
#include "store/binary_status.h"
#include "views/cells.h"

#include <math.h>

typedef struct {
    char *path;
    char *state;
    char *reason;           /* or NULL */
    double share;           /* or NaN */
    int64_t noted_ns;       /* when the daemon last looked, or 0 */
    int64_t attempt;        /* or 0 */
    Deployment *deployment; /* or NULL */
    char *old_code_pids;    /* or NULL */
} Binary;

static const struct {
    const char *state;
    const char *reason;
} journal_words[] = {
    [DEPLOYMENT_ACTIVE] = {"deployed", NULL},
    [DEPLOYMENT_REPLACED] = {"replaced", "someone has replaced the deployed file"},
    [DEPLOYMENT_MISSING] = {"missing", "someone has removed the deployed file"},
    [DEPLOYMENT_UNREADABLE] = {"unreadable", "the file cannot be read"},
};

static Binary *add_binary(GPtrArray *binaries, const char *path)
{
    Binary *binary = g_new(Binary, 1);
    *binary = (Binary){.path = g_strdup(path), .share = NAN};
    g_ptr_array_add(binaries, binary);
    return binary;
}

static void binary_free(Binary *binary)
{
    g_clear_pointer(&binary->deployment, deployment_free);
    g_free(binary->path);
    g_free(binary->state);
    g_free(binary->reason);
    g_free(binary->old_code_pids);
    g_free(binary);
}

static void set_state(Binary *binary, const char *state, const char *reason)
{
    g_free(binary->state);
    g_free(binary->reason);
    binary->state = g_strdup(state);
    binary->reason = g_strdup(reason);
}

static gboolean has_path(const void *binary, const void *path)
{
    return g_str_equal(((const Binary *)binary)->path, path);
}

/* Only the journal can say whether a file is deployed; the daemon's state may be out of date. */
static void add_status(GPtrArray *binaries, const BinaryStatus *status)
{
    guint index;
    bool is_known = g_ptr_array_find_with_equal_func(binaries, status->path, has_path, &index);
    Binary *binary = is_known ? binaries->pdata[index] : add_binary(binaries, status->path);
    bool is_deployed = binary->deployment && binary->deployment->state == DEPLOYMENT_ACTIVE;
    bool says_deployed = g_strcmp0(status->state, "deployed") == 0;
    binary->share = status->share;
    binary->noted_ns = status->time_ns;
    if (is_deployed) {
        if (says_deployed && status->attempt_id == binary->attempt)
            set_state(binary, status->state, status->reason);
    } else if (!says_deployed) {
        set_state(binary, status->state, status->reason);
        g_clear_pointer(&binary->deployment, deployment_free);
        binary->attempt = status->attempt_id;
    } else if (!is_known) {
        set_state(binary, "not deployed", "the daemon's deployment is not in your journal");
    }
}

/* The journal's ids may be those of another store, from before a `store copy`. */
static void match_attempts(GPtrArray *binaries, Store *store)
{
    for (guint i = 0; store_exists(store) && i < binaries->len; i++) {
        Binary *binary = binaries->pdata[i];
        if (deploy_match_attempt(store, binary->deployment, NULL))
            binary->attempt = binary->deployment->evidence.attempt;
    }
}

static void add_statuses(GPtrArray *binaries, const char *location, const char *host,
                         const Monitor *monitor)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Store) store = store_open_read_only(location, &error);
    g_autoptr(GPtrArray) statuses =
        store ? store_list_binary_statuses(store, host, NULL, &error) : NULL;
    if (!statuses)
        monitor_warn(monitor, "the daemon's states cannot be shown: %s", error->message);
    else
        match_attempts(binaries, store);
    for (guint i = 0; statuses && i < statuses->len; i++)
        add_status(binaries, statuses->pdata[i]);
}

static void add_processes(GPtrArray *binaries)
{
    g_autofree const char **paths = g_new0(const char *, binaries->len + 1);
    for (guint i = 0; i < binaries->len; i++)
        paths[i] = ((Binary *)binaries->pdata[i])->path;
    g_autoptr(GHashTable) found = running_find(paths);
    for (guint i = 0; i < binaries->len; i++) {
        Binary *binary = binaries->pdata[i];
        binary->old_code_pids = running_stale_pids(g_hash_table_lookup(found, binary->path));
    }
}

/* Empties `deployments`. */
static GPtrArray *gather(GPtrArray *deployments, const char *store_location, const char *host,
                         const Monitor *monitor)
{
    GPtrArray *binaries = g_ptr_array_new_with_free_func((GDestroyNotify)binary_free);
    while (deployments->len > 0) {
        Deployment *deployment = g_ptr_array_steal_index(deployments, 0);
        Binary *binary = add_binary(binaries, deployment->path);
        binary->deployment = deployment;
        binary->attempt = deployment->evidence.attempt;
        set_state(binary, journal_words[deployment->state].state,
                  journal_words[deployment->state].reason);
    }
    add_statuses(binaries, store_location, host ? host : g_get_host_name(), monitor);
    add_processes(binaries);
    return binaries;
}

GPtrArray *status_gather(const char *store_location, const char *host, const Monitor *monitor,
                         GError **error)
{
    g_autoptr(GPtrArray) deployments = deploy_list(NULL, monitor, error);
    return deployments ? gather(deployments, store_location, host, monitor) : NULL;
}

GPtrArray *status_gather_read_only(const char *store_location, const Monitor *monitor,
                                   GError **error)
{
    g_autoptr(GPtrArray) deployments = deploy_list_read_only(NULL, monitor, error);
    return deployments ? gather(deployments, store_location, NULL, monitor) : NULL;
}

static void add_row(Table *table, const Binary *binary)
{
    static const Deployment none = {0};
    const Deployment *deployment = binary->deployment ? binary->deployment : &none;
    const DeployEvidence *evidence = &deployment->evidence;
    table_add_text(table, binary->path);
    table_add_text(table, binary->state);
    table_add_text(table, binary->reason);
    table_add_number(table, binary->share * 100);
    table_add_time(table, binary->noted_ns);
    table_add_id(table, binary->attempt);
    table_add_time(table, deployment->time * NS_PER_SECOND);
    table_add_number(table, evidence->measured ? evidence->speedup : NAN);
    table_add_number(table, evidence->measured ? evidence->speedup_low : NAN);
    table_add_number(table, evidence->measured ? evidence->speedup_high : NAN);
    table_add_text(table, evidence->profile);
    table_add_text(table, evidence->tested);
    if (binary->deployment) {
        table_add_bool(table, evidence->checked);
        table_add_bool(table, evidence->given);
    } else {
        table_add_null(table);
        table_add_null(table);
    }
    table_add_text(table, deployment->set);
    table_add_text(table, deployment->original);
    table_add_text(table, deployment->original_hash);
    table_add_text(table, deployment->deployed_hash);
    table_add_list(table, binary->old_code_pids);
}

Table *status_table(const GPtrArray *binaries)
{
    static const Column columns[] = {
        {.key = "binary"},        {.key = "state"},
        {.key = "reason"},        {.key = "share_percent"},
        {.key = "noted_time"},    {.key = "attempt_id"},
        {.key = "deployed_time"}, {.key = "speedup"},
        {.key = "speedup_low"},   {.key = "speedup_high"},
        {.key = "profile"},       {.key = "tested"},
        {.key = "checked"},       {.key = "given"},
        {.key = "set"},           {.key = "original"},
        {.key = "original_hash"}, {.key = "deployed_hash"},
        {.key = "old_code_pids"}, {0},
    };
    Table *table = table_new(columns);
    for (guint i = 0; i < binaries->len; i++)
        add_row(table, binaries->pdata[i]);
    return table;
}

G_GNUC_PRINTF(3, 4) static void add_line(GString *out, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_string_append_printf(out, "  %-10s", label);
    text_append_printable(out, text);
    g_string_append_c(out, '\n');
}

static const char *describe_check(const DeployEvidence *evidence)
{
    if (evidence->checked)
        return "the rewrite passed its check";
    return evidence->given ? "none; the file is your own" : "NEVER CHECKED; optimize it again";
}

/* Names the other files that a rollback of this one takes along. */
static void describe_set(GString *out, const Binary *binary, const GPtrArray *binaries)
{
    const char *set = binary->deployment ? binary->deployment->set : NULL;
    for (guint i = 0; set && i < binaries->len; i++) {
        const Deployment *other = ((const Binary *)binaries->pdata[i])->deployment;
        if (other && other != binary->deployment && g_strcmp0(other->set, set) == 0)
            add_line(out, "with", "%s", other->path);
    }
}

static void describe_deployment(GString *out, const Deployment *deployment)
{
    const DeployEvidence *evidence = &deployment->evidence;
    g_autofree char *time = when_format_local(deployment->time * NS_PER_SECOND);
    add_line(out, "deployed", "%s", time);
    if (evidence->measured)
        add_line(out, "speedup", "%+.1f%% (%+.1f%% to %+.1f%%)", evidence->speedup * 100,
                 evidence->speedup_low * 100, evidence->speedup_high * 100);
    else
        add_line(out, "speedup", "not measured");
    if (evidence->profile)
        add_line(out, "profile", "%s", evidence->profile);
    if (evidence->tested)
        add_line(out, "tested", "%s", evidence->tested);
    add_line(out, "check", "%s", describe_check(evidence));
    add_line(out, "original", "%s", deployment->original);
}

static void describe_binary(GString *out, const Binary *binary)
{
    text_append_printable(out, binary->path);
    g_string_append(out, ": ");
    text_append_printable(out, binary->state ? binary->state : "");
    g_string_append_c(out, '\n');
    if (binary->reason)
        add_line(out, "why", "%s", binary->reason);
    if (binary->noted_ns) {
        g_autofree char *time = when_format_local(binary->noted_ns);
        add_line(out, "share", "%.1f%% of the samples, as of %s", binary->share * 100, time);
    }
    if (binary->attempt)
        add_line(out, "attempt", "%" G_GINT64_FORMAT, binary->attempt);
    if (binary->deployment)
        describe_deployment(out, binary->deployment);
    if (binary->old_code_pids)
        add_line(out, "old code", "still runs in %s", binary->old_code_pids);
}

char *status_describe(const GPtrArray *binaries)
{
    GString *out = g_string_new(binaries->len == 0 ? "Nothing is deployed.\n" : NULL);
    for (guint i = 0; i < binaries->len; i++) {
        g_string_append(out, i > 0 ? "\n" : "");
        describe_binary(out, binaries->pdata[i]);
        describe_set(out, binaries->pdata[i], binaries);
    }
    return g_string_free(out, FALSE);
}
