#include "deploy/record_file.h"

#include "base/file.h"
#include "base/key_file.h"

enum { RECORD_VERSION = 1 };

#define HEAD "record"
#define PENDING "pending"
#define DEPLOYMENT "deployment "

static void set_deployment(GKeyFile *keys, const char *group, const Deployment *deployment)
{
    const DeployEvidence *evidence = &deployment->evidence;
    key_file_set_text(keys, group, "original", deployment->original_hash);
    key_file_set_text(keys, group, "deployed", deployment->deployed_hash);
    g_key_file_set_int64(keys, group, "time", deployment->time);
    g_key_file_set_int64(keys, group, "original_mtime", deployment->original_mtime);
    g_key_file_set_int64(keys, group, "attempt", evidence->attempt);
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
        .time = g_key_file_get_int64(keys, group, "time", NULL),
        .original_mtime = g_key_file_get_int64(keys, group, "original_mtime", NULL),
        .evidence.attempt = g_key_file_get_int64(keys, group, "attempt", NULL),
        .evidence.profile = key_file_get_text(keys, group, "profile"),
        .evidence.tested = key_file_get_text(keys, group, "tested"),
        .evidence.measured = g_key_file_has_key(keys, group, "speedup", NULL),
        .evidence.speedup = g_key_file_get_double(keys, group, "speedup", NULL),
        .evidence.speedup_low = g_key_file_get_double(keys, group, "speedup_low", NULL),
        .evidence.speedup_high = g_key_file_get_double(keys, group, "speedup_high", NULL),
    };
    return deployment;
}

char *record_file_format(const PathRecord *record)
{
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_set_integer(keys, HEAD, "version", RECORD_VERSION);
    key_file_set_text(keys, HEAD, "path", record->path);
    g_key_file_set_boolean(keys, HEAD, "rolled_back", record->rolled_back);
    if (record->pending.spare_name) {
        key_file_set_text(keys, PENDING, "spare_name", record->pending.spare_name);
        key_file_set_text(keys, PENDING, "old", record->pending.old_hash);
        key_file_set_text(keys, PENDING, "new", record->pending.new_hash);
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
        pending->is_rollback = g_key_file_get_boolean(keys, PENDING, "rollback", NULL);
        if (!pending->spare_name || strchr(pending->spare_name, '/') ||
            !file_is_hash(pending->old_hash) || !file_is_hash(pending->new_hash))
            return false;
    }
    return record->path && g_path_is_absolute(record->path) && record->deployments->len > 0;
}

bool record_file_read(const char *file, PathRecord *record, GError **error)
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
