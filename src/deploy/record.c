#include "deploy/record.h"

#include "base/file.h"
#include "base/key_file.h"

/* Keys that a reader can do without need no new version, so an earlier release can still roll back.
 */
enum { RECORD_VERSION = 1 };

#define HEAD "record"
#define PENDING "pending"
#define DEPLOYMENT "deployment "

void exchange_clear(Exchange *exchange)
{
    g_free(exchange->spare_name);
    g_free(exchange->old_hash);
    g_free(exchange->new_hash);
    g_free(exchange->set);
    *exchange = (Exchange){0};
}

PathRecord *path_record_new(const char *path)
{
    PathRecord *record = g_new0(PathRecord, 1);
    record->path = g_strdup(path);
    record->deployments = deployment_array_new();
    return record;
}

void path_record_free(PathRecord *record)
{
    exchange_clear(&record->pending);
    g_ptr_array_unref(record->deployments);
    g_free(record->path);
    g_free(record);
}

Deployment *path_record_find(const PathRecord *record, const char *deployed_hash)
{
    for (guint i = 0; i < record->deployments->len; i++) {
        Deployment *deployment = record->deployments->pdata[i];
        if (g_strcmp0(deployment->deployed_hash, deployed_hash) == 0)
            return deployment;
    }
    return NULL;
}

const Deployment *path_record_latest(const PathRecord *record)
{
    if (record->deployments->len == 0 || record->rolled_back)
        return NULL;
    return record->deployments->pdata[0];
}

Deployment *path_record_describe(const PathRecord *record)
{
    if (record->deployments->len == 0)
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autofree char *hash = file_hash(record->path, &cause);
    const Deployment *active = path_record_find(record, hash);
    const Deployment *latest = path_record_latest(record);
    if (!active && !latest)
        return NULL;
    Deployment *deployment = deployment_copy(active ? active : latest);
    if (active)
        deployment->state = DEPLOYMENT_ACTIVE;
    else if (hash || error_is(cause, ERROR_UNSUPPORTED))
        deployment->state = DEPLOYMENT_REPLACED;
    else if (error_is(cause, ERROR_NOT_FOUND))
        deployment->state = DEPLOYMENT_MISSING;
    else
        deployment->state = DEPLOYMENT_UNREADABLE;
    return deployment;
}

static void set_deployment(GKeyFile *keys, const char *group, const Deployment *deployment)
{
    const DeployEvidence *evidence = &deployment->evidence;
    key_file_set_text(keys, group, "original", deployment->original_hash);
    key_file_set_text(keys, group, "deployed", deployment->deployed_hash);
    key_file_set_text(keys, group, "set", deployment->set);
    g_key_file_set_int64(keys, group, "time", deployment->time);
    g_key_file_set_int64(keys, group, "original_mtime", deployment->original_mtime);
    g_key_file_set_int64(keys, group, "attempt", evidence->attempt);
    g_key_file_set_boolean(keys, group, "checked", evidence->checked);
    g_key_file_set_boolean(keys, group, "given", evidence->given);
    key_file_set_text(keys, group, "profile", evidence->profile);
    key_file_set_text(keys, group, "tested", evidence->tested);
    if (evidence->measured) {
        g_key_file_set_double(keys, group, "speedup", evidence->speedup);
        g_key_file_set_double(keys, group, "speedup_low", evidence->speedup_low);
        g_key_file_set_double(keys, group, "speedup_high", evidence->speedup_high);
    }
}

static Deployment *get_deployment(GKeyFile *keys, const char *group, const char *path)
{
    Deployment *deployment = g_new(Deployment, 1);
    *deployment = (Deployment){
        .path = g_strdup(path),
        .original_hash = key_file_get_text(keys, group, "original"),
        .deployed_hash = key_file_get_text(keys, group, "deployed"),
        .set = key_file_get_text(keys, group, "set"),
        .time = g_key_file_get_int64(keys, group, "time", NULL),
        .original_mtime = g_key_file_get_int64(keys, group, "original_mtime", NULL),
        .evidence.attempt = g_key_file_get_int64(keys, group, "attempt", NULL),
        .evidence.checked = g_key_file_get_boolean(keys, group, "checked", NULL),
        .evidence.given = g_key_file_get_boolean(keys, group, "given", NULL),
        .evidence.profile = key_file_get_text(keys, group, "profile"),
        .evidence.tested = key_file_get_text(keys, group, "tested"),
        .evidence.measured = g_key_file_has_key(keys, group, "speedup", NULL),
        .evidence.speedup = g_key_file_get_double(keys, group, "speedup", NULL),
        .evidence.speedup_low = g_key_file_get_double(keys, group, "speedup_low", NULL),
        .evidence.speedup_high = g_key_file_get_double(keys, group, "speedup_high", NULL),
    };
    return deployment;
}

char *path_record_format(const PathRecord *record)
{
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_set_integer(keys, HEAD, "version", RECORD_VERSION);
    key_file_set_text(keys, HEAD, "path", record->path);
    g_key_file_set_boolean(keys, HEAD, "rolled_back", record->rolled_back);
    if (record->pending.spare_name) {
        key_file_set_text(keys, PENDING, "spare_name", record->pending.spare_name);
        key_file_set_text(keys, PENDING, "old", record->pending.old_hash);
        key_file_set_text(keys, PENDING, "new", record->pending.new_hash);
        key_file_set_text(keys, PENDING, "set", record->pending.set);
        g_key_file_set_boolean(keys, PENDING, "rollback", record->pending.is_rollback);
    }
    for (guint i = 0; i < record->deployments->len; i++) {
        g_autofree char *group = g_strdup_printf(DEPLOYMENT "%u", i + 1);
        set_deployment(keys, group, record->deployments->pdata[i]);
    }
    return g_key_file_to_data(keys, NULL, NULL);
}

static bool get_record(GKeyFile *keys, PathRecord *record)
{
    record->path = key_file_get_text(keys, HEAD, "path");
    record->rolled_back = g_key_file_get_boolean(keys, HEAD, "rolled_back", NULL);
    g_auto(GStrv) groups = g_key_file_get_groups(keys, NULL);
    for (char **group = groups; *group; group++) {
        if (!g_str_has_prefix(*group, DEPLOYMENT))
            continue;
        Deployment *deployment = get_deployment(keys, *group, record->path);
        g_ptr_array_add(record->deployments, deployment);
        if (!file_is_hash(deployment->original_hash) || !file_is_hash(deployment->deployed_hash))
            return false;
    }
    if (g_key_file_has_group(keys, PENDING)) {
        Exchange *pending = &record->pending;
        pending->spare_name = key_file_get_text(keys, PENDING, "spare_name");
        pending->old_hash = key_file_get_text(keys, PENDING, "old");
        pending->new_hash = key_file_get_text(keys, PENDING, "new");
        pending->set = key_file_get_text(keys, PENDING, "set");
        pending->is_rollback = g_key_file_get_boolean(keys, PENDING, "rollback", NULL);
        if (!pending->spare_name || strchr(pending->spare_name, '/') ||
            !file_is_hash(pending->old_hash) || !file_is_hash(pending->new_hash))
            return false;
    }
    return record->path && g_path_is_absolute(record->path) && record->deployments->len > 0;
}

static bool read_into(const char *file, PathRecord *record, GError **error)
{
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_autoptr(GError) cause = NULL;
    bool loaded = g_key_file_load_from_file(keys, file, G_KEY_FILE_NONE, &cause);
    if (!loaded && cause->domain == G_FILE_ERROR)
        return fail(error, ERROR_FAILED, "cannot read %s: %s", file, cause->message);
    int version = loaded ? g_key_file_get_integer(keys, HEAD, "version", NULL) : 0;
    if (version > RECORD_VERSION)
        return fail(error, ERROR_UNSUPPORTED, "%s is from a newer perfsmith (format %d); upgrade",
                    file, version);
    if (version < 1 || !get_record(keys, record))
        return fail(error, ERROR_CORRUPT, "the deployment record %s is damaged; restore it", file);
    return true;
}

PathRecord *path_record_read(const char *file, GError **error)
{
    g_autoptr(PathRecord) record = path_record_new(NULL);
    return read_into(file, record, error) ? g_steal_pointer(&record) : NULL;
}
