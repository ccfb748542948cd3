#include "daemon/memo.h"

#include "daemon/decide/fingerprint.h"
#include "store/binary_status.h"

enum { MEMO_VERSION = 1 };

#define GROUP "attempt"
#define FUNCTIONS "functions"

static void parse(Memo *memo, const char *text)
{
    g_autoptr(GKeyFile) keys = g_key_file_new();
    /* One that cannot be read costs no more than another attempt. */
    if (!text || !g_key_file_load_from_data(keys, text, -1, G_KEY_FILE_NONE, NULL) ||
        g_key_file_get_integer(keys, GROUP, "version", NULL) != MEMO_VERSION)
        return;
    memo->original_hash = g_key_file_get_string(keys, GROUP, "original", NULL);
    memo->gates = g_key_file_get_string(keys, GROUP, "gates", NULL);
    memo->attempt = g_key_file_get_int64(keys, GROUP, "id", NULL);
    memo->time_ns = g_key_file_get_int64(keys, GROUP, "time_ns", NULL);
    memo->branches = g_key_file_get_int64(keys, GROUP, "branches", NULL);
    memo->faults = g_key_file_get_integer(keys, GROUP, "faults", NULL);
    memo->outcome = g_key_file_get_string(keys, GROUP, "outcome", NULL);
    memo->reason = g_key_file_get_string(keys, GROUP, "reason", NULL);
    g_auto(GStrv) names = g_key_file_get_keys(keys, FUNCTIONS, NULL, NULL);
    for (char **name = names; name && *name; name++) {
        FunctionShare share = {g_uri_unescape_string(*name, NULL),
                               g_key_file_get_double(keys, FUNCTIONS, *name, NULL)};
        if (share.function)
            g_array_append_val(memo->fingerprint, share);
    }
}

static char *format(const Memo *memo)
{
    if (!memo->original_hash)
        return NULL;
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_set_integer(keys, GROUP, "version", MEMO_VERSION);
    g_key_file_set_string(keys, GROUP, "original", memo->original_hash);
    g_key_file_set_string(keys, GROUP, "gates", memo->gates ? memo->gates : "");
    g_key_file_set_int64(keys, GROUP, "id", memo->attempt);
    g_key_file_set_int64(keys, GROUP, "time_ns", memo->time_ns);
    g_key_file_set_int64(keys, GROUP, "branches", memo->branches);
    g_key_file_set_integer(keys, GROUP, "faults", memo->faults);
    g_key_file_set_string(keys, GROUP, "outcome", memo->outcome ? memo->outcome : "");
    g_key_file_set_string(keys, GROUP, "reason", memo->reason ? memo->reason : "");
    for (guint i = 0; i < memo->fingerprint->len; i++) {
        const FunctionShare *share = &g_array_index(memo->fingerprint, FunctionShare, i);
        g_autofree char *name = g_uri_escape_string(share->function, NULL, FALSE);
        if (*name)
            g_key_file_set_double(keys, FUNCTIONS, name, share->share);
    }
    return g_key_file_to_data(keys, NULL, NULL);
}

Memo *memo_load(Store *store, const Config *config, const char *path, GError **error)
{
    g_autoptr(GPtrArray) standings = store_list_binary_statuses(store, config->host, path, error);
    if (!standings)
        return NULL;
    Memo *memo = g_new(Memo, 1);
    *memo = (Memo){.path = g_strdup(path), .fingerprint = fingerprint_new()};
    if (standings->len > 0) {
        const BinaryStatus *standing = standings->pdata[0];
        memo->share = standing->share;
        parse(memo, standing->memo);
    }
    return memo;
}

void memo_free(Memo *memo)
{
    g_array_unref(memo->fingerprint);
    g_free(memo->path);
    g_free(memo->original_hash);
    g_free(memo->gates);
    g_free(memo->outcome);
    g_free(memo->reason);
    g_free(memo);
}

void memo_set_outcome(Memo *memo, const char *outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_free(memo->outcome);
    g_free(memo->reason);
    memo->outcome = g_strdup(outcome);
    memo->reason = g_utf8_make_valid(reason, -1);
}

bool memo_save(const Memo *memo, Store *store, const Config *config, GError **error)
{
    return memo_save_as(memo, store, config, memo->outcome, memo->reason, error);
}

bool memo_save_as(const Memo *memo, Store *store, const Config *config, const char *state,
                  const char *reason, GError **error)
{
    g_autofree char *text = format(memo);
    const BinaryStatus standing = {
        .host = config->host,
        .path = memo->path,
        .state = state,
        .reason = reason,
        .share = memo->share,
        .attempt_id = memo->attempt,
        .memo = text,
    };
    return store_set_binary_status(store, &standing, error);
}
