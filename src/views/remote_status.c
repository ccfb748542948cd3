#include "views/remote_status.h"

#include "store/attempts.h"
#include "store/binary_status.h"
#include "store/deployment_log.h"
#include "store/rollout.h"
#include "views/cells.h"

#include <math.h>

/* What one host last said of one binary. Either may be NULL. */
typedef struct {
    const DeploymentEvent *change; /* of the installed file */
    const BinaryStatus *note;      /* the daemon's */
} Latest;

static int compare_keys(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

static Latest *latest_of(GTree *all, const char *host, const char *path)
{
    g_autofree char *key = g_strconcat(host, "\n", path, NULL);
    Latest *latest = g_tree_lookup(all, key);
    if (!latest) {
        latest = g_new0(Latest, 1);
        g_tree_insert(all, g_steal_pointer(&key), latest);
    }
    return latest;
}

static bool is_remote(const char *host)
{
    return !g_str_equal(host, g_get_host_name());
}

static GTree *gather(const GPtrArray *events, const GPtrArray *notes)
{
    static const char *const changes[] = {ACTION_DEPLOYED, ACTION_ROLLED_BACK, ACTION_REPLACED,
                                          NULL};
    GTree *all = g_tree_new_full(compare_keys, NULL, g_free, g_free);
    for (size_t i = events->len; i-- > 0;) {
        const DeploymentEvent *event = events->pdata[i];
        if (is_remote(event->host) && g_strv_contains(changes, event->action))
            latest_of(all, event->host, event->path)->change = event;
    }
    for (size_t i = 0; i < notes->len; i++) {
        const BinaryStatus *note = notes->pdata[i];
        if (is_remote(note->host))
            latest_of(all, note->host, note->path)->note = note;
    }
    return all;
}

/* `attempt` is that of the deployed file, or NULL. */
static void add_row(Table *table, const BinaryStatus *status, const Attempt *attempt)
{
    table_add_text(table, status->host);
    table_add_text(table, status->path);
    table_add_text(table, status->state);
    table_add_text(table, status->reason);
    table_add_time(table, status->time_ns);
    table_add_id(table, status->attempt_id);
    table_add_number(table, attempt ? attempt->speedup : NAN);
}

static bool has_seen_another_build(const Latest *latest, const Attempt *attempt)
{
    const BinaryStatus *note = latest->note;
    return attempt && attempt->candidate_build_id && note && note->build_id &&
           note->time_ns > latest->change->time_ns &&
           g_strcmp0(note->state, ACTION_DEPLOYED) != 0 &&
           g_strcmp0(note->build_id, attempt->candidate_build_id) != 0 &&
           g_strcmp0(note->build_id, attempt->original_build_id) != 0;
}

/* As on this machine, a deployment counts for more than the daemon's note. */
static void add_latest(Table *table, Store *store, const Latest *latest)
{
    const DeploymentEvent *change = latest->change;
    const BinaryStatus *note = latest->note;
    if (!change) {
        add_row(table, note, NULL);
        return;
    }
    BinaryStatus changed = {
        .time_ns = change->time_ns,
        .host = change->host,
        .path = change->path,
        .state = change->action,
        .reason = change->reason,
        .attempt_id = change->attempt_id,
    };
    bool is_deployed = g_str_equal(change->action, ACTION_DEPLOYED);
    g_autoptr(Attempt) attempt = is_deployed && change->attempt_id
                                     ? store_get_attempt(store, change->attempt_id, NULL)
                                     : NULL;
    if (is_deployed && !has_seen_another_build(latest, attempt))
        add_row(table, &changed, attempt);
    else if (note && note->time_ns > change->time_ns &&
             g_strcmp0(note->state, ACTION_DEPLOYED) != 0)
        add_row(table, note, NULL);
    else
        add_row(table, &changed, NULL);
}

Table *remote_status_table(Store *store, const char *host, GError **error)
{
    g_autoptr(GPtrArray) events = store_list_events(store, host, NULL, 0, error);
    g_autoptr(GPtrArray) notes =
        events ? store_list_binary_statuses(store, host, NULL, error) : NULL;
    if (!notes)
        return NULL;
    Table *table = table_new((const Column[]){{"host"},
                                              {"binary"},
                                              {"state"},
                                              {"reason"},
                                              {"noted_time"},
                                              {"attempt_id"},
                                              {"speedup"},
                                              {0}});
    g_autoptr(GTree) all = gather(events, notes);
    for (GTreeNode *node = g_tree_node_first(all); node; node = g_tree_node_next(node))
        add_latest(table, store, g_tree_node_value(node));
    return table;
}
