#include "daemon/tracked_binary.h"

#include "daemon/decide/fingerprint.h"
#include "store/binary_status.h"

enum { FORMAT_VERSION = 1 };

#define GROUP "attempt"
#define FUNCTIONS "functions"

static void parse(TrackedBinary *tracked, const char *text)
{
    g_autoptr(GKeyFile) keys = g_key_file_new();
    /* One that cannot be read costs no more than another attempt. */
    if (!text || !g_key_file_load_from_data(keys, text, -1, G_KEY_FILE_NONE, NULL) ||
        g_key_file_get_integer(keys, GROUP, "version", NULL) != FORMAT_VERSION)
        return;
    tracked->original_hash = g_key_file_get_string(keys, GROUP, "original", NULL);
    tracked->gates = g_key_file_get_string(keys, GROUP, "gates", NULL);
    tracked->attempt = g_key_file_get_int64(keys, GROUP, "id", NULL);
    tracked->time_ns = g_key_file_get_int64(keys, GROUP, "time_ns", NULL);
    tracked->branches = g_key_file_get_int64(keys, GROUP, "branches", NULL);
    tracked->faults = g_key_file_get_integer(keys, GROUP, "faults", NULL);
    g_autofree char *result = g_key_file_get_string(keys, GROUP, "outcome", NULL);
    tracked->result = state_named(result);
    tracked->result_reason = g_key_file_get_string(keys, GROUP, "reason", NULL);
    g_auto(GStrv) names = g_key_file_get_keys(keys, FUNCTIONS, NULL, NULL);
    for (char **name = names; name && *name; name++) {
        FunctionShare share = {g_uri_unescape_string(*name, NULL),
                               g_key_file_get_double(keys, FUNCTIONS, *name, NULL)};
        if (share.function)
            g_array_append_val(tracked->fingerprint, share);
    }
}

static char *format(const TrackedBinary *tracked)
{
    if (!tracked->original_hash)
        return NULL;
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_set_integer(keys, GROUP, "version", FORMAT_VERSION);
    g_key_file_set_string(keys, GROUP, "original", tracked->original_hash);
    g_key_file_set_string(keys, GROUP, "gates", tracked->gates ? tracked->gates : "");
    g_key_file_set_int64(keys, GROUP, "id", tracked->attempt);
    g_key_file_set_int64(keys, GROUP, "time_ns", tracked->time_ns);
    g_key_file_set_int64(keys, GROUP, "branches", tracked->branches);
    g_key_file_set_integer(keys, GROUP, "faults", tracked->faults);
    g_key_file_set_string(keys, GROUP, "outcome",
                          tracked->result ? state_name(tracked->result) : "");
    g_key_file_set_string(keys, GROUP, "reason",
                          tracked->result_reason ? tracked->result_reason : "");
    for (guint i = 0; i < tracked->fingerprint->len; i++) {
        const FunctionShare *share = &g_array_index(tracked->fingerprint, FunctionShare, i);
        g_autofree char *name = g_uri_escape_string(share->function, NULL, FALSE);
        if (*name)
            g_key_file_set_double(keys, FUNCTIONS, name, share->share);
    }
    return g_key_file_to_data(keys, NULL, NULL);
}

TrackedBinary *tracked_load(Store *store, const Config *config, const char *path, GError **error)
{
    g_autoptr(GPtrArray) statuses = store_list_binary_statuses(store, config->host, path, error);
    if (!statuses)
        return NULL;
    TrackedBinary *tracked = g_new(TrackedBinary, 1);
    *tracked = (TrackedBinary){.path = g_strdup(path), .fingerprint = fingerprint_new()};
    if (statuses->len > 0) {
        const BinaryStatus *status = statuses->pdata[0];
        tracked->share = status->share;
        tracked->state = state_named(status->state);
        tracked->reason = g_strdup(status->reason);
        parse(tracked, status->memo);
    }
    return tracked;
}

void tracked_free(TrackedBinary *tracked)
{
    g_array_unref(tracked->fingerprint);
    g_free(tracked->path);
    g_free(tracked->original_hash);
    g_free(tracked->gates);
    g_free(tracked->result_reason);
    g_free(tracked->reason);
    g_free(tracked);
}

/* Takes the text. */
static void move(TrackedBinary *tracked, StateEvent event, char *reason)
{
    tracked->state = state_after(tracked->state, event);
    g_assert(tracked->state != STATE_NONE);
    g_free(tracked->reason);
    tracked->reason = g_utf8_make_valid(reason, -1);
    g_free(reason);
}

void tracked_move(TrackedBinary *tracked, StateEvent event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    move(tracked, event, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void tracked_conclude(TrackedBinary *tracked, StateEvent event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    move(tracked, event, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    tracked->result = tracked->state;
    g_free(tracked->result_reason);
    tracked->result_reason = g_strdup(tracked->reason);
}

void tracked_show_result(TrackedBinary *tracked)
{
    tracked->state = tracked->result;
    g_free(tracked->reason);
    tracked->reason = g_strdup(tracked->result_reason);
}

bool tracked_save(const TrackedBinary *tracked, Store *store, const Config *config, GError **error)
{
    g_autofree char *last_attempt = format(tracked);
    const BinaryStatus status = {
        .host = config->host,
        .path = tracked->path,
        .state = state_name(tracked->state),
        .reason = tracked->reason,
        .share = tracked->share,
        .attempt_id = tracked->attempt,
        .memo = last_attempt,
    };
    return store_set_binary_status(store, &status, error);
}
