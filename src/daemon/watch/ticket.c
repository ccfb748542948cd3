#include "daemon/watch/ticket.h"

#include "base/file.h"
#include "base/key_file.h"
#include "store/rollout.h"

enum { TICKET_VERSION = 1 };

#define GROUP "ticket"

static const char *const stage_names[STAGE_DONE] = {
    "deploy", "restart", "watch", "roll back", "restart original", "report",
};

Ticket *ticket_new(const char *path, int64_t attempt)
{
    Ticket *ticket = g_new(Ticket, 1);
    *ticket = (Ticket){.path = g_strdup(path), .attempt = attempt};
    return ticket;
}

void ticket_free(Ticket *ticket)
{
    g_free(ticket->path);
    g_free(ticket->original_hash);
    g_free(ticket->candidate_hash);
    g_free(ticket->ending);
    g_free(ticket->reason);
    g_free(ticket);
}

bool ticket_failed_its_watch(const Ticket *ticket)
{
    return g_strcmp0(ticket->ending, ACTION_ROLLED_BACK) == 0 &&
           !g_str_equal(ticket->reason, BY_HAND);
}

bool ticket_save(const Ticket *ticket, const char *folder, GError **error)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, ticket->path, -1);
    g_autofree char *file = g_strconcat(folder, "/", name, TICKET_SUFFIX, NULL);
    if (ticket->stage == STAGE_DONE)
        return unlink(file) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", file);

    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_set_integer(keys, GROUP, "version", TICKET_VERSION);
    key_file_set_text(keys, GROUP, "path", ticket->path);
    g_key_file_set_int64(keys, GROUP, "attempt", ticket->attempt);
    key_file_set_text(keys, GROUP, "stage", stage_names[ticket->stage]);
    key_file_set_text(keys, GROUP, "original", ticket->original_hash);
    key_file_set_text(keys, GROUP, "candidate", ticket->candidate_hash);
    g_key_file_set_int64(keys, GROUP, "deployed_ns", ticket->deployed_ns);
    key_file_set_text(keys, GROUP, "ending", ticket->ending);
    key_file_set_text(keys, GROUP, "reason", ticket->reason);
    g_key_file_set_int64(keys, GROUP, "ended_ns", ticket->ended_ns);
    g_autofree char *text = g_key_file_to_data(keys, NULL, NULL);
    return file_write(file, text, strlen(text), 0600, error);
}

static Stage stage_named(const char *name)
{
    Stage stage = STAGE_DEPLOY;
    while (stage < STAGE_DONE && g_strcmp0(stage_names[stage], name) != 0)
        stage++;
    return stage;
}

Ticket *ticket_load(const char *file, GError **error)
{
    g_autoptr(GKeyFile) keys = g_key_file_new();
    g_key_file_load_from_file(keys, file, G_KEY_FILE_NONE, NULL);
    g_autofree char *stage = key_file_get_text(keys, GROUP, "stage");
    g_autoptr(Ticket) ticket = g_new(Ticket, 1);
    *ticket = (Ticket){
        .path = key_file_get_text(keys, GROUP, "path"),
        .attempt = g_key_file_get_int64(keys, GROUP, "attempt", NULL),
        .stage = stage_named(stage),
        .original_hash = key_file_get_text(keys, GROUP, "original"),
        .candidate_hash = key_file_get_text(keys, GROUP, "candidate"),
        .deployed_ns = g_key_file_get_int64(keys, GROUP, "deployed_ns", NULL),
        .ending = key_file_get_text(keys, GROUP, "ending"),
        .reason = key_file_get_text(keys, GROUP, "reason"),
        .ended_ns = g_key_file_get_int64(keys, GROUP, "ended_ns", NULL),
        .is_resumed = true,
    };
    bool has_ending = ticket->ending && ticket->reason;
    if (g_key_file_get_integer(keys, GROUP, "version", NULL) == TICKET_VERSION && ticket->path &&
        ticket->stage != STAGE_DONE && (has_ending || ticket->stage <= STAGE_WATCH))
        return g_steal_pointer(&ticket);
    set_error(error, ERROR_CORRUPT, "%s is damaged, or from a newer perfsmith", file);
    return NULL;
}
