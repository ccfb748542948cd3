#include "store/outbox.h"

#include "base/clock.h"
#include "base/file.h"
#include "formats/pprof/pprof.h"

#include <sys/stat.h>

#define SUFFIX ".pprof"

/* A spooled window is a recording with these facts more. Its name sorts by time. */
#define FACT_KEY "spool.key"
#define FACT_NAME "spool.name"
#define FACT_HOST_LABEL "spool.host"
#define FACT_SERVICE "spool.service"

/* How long one call spends on the backlog, so that recording goes on. */
#define CATCH_UP_SECONDS 1.0

/* A store that made us wait is left alone for this many times as long. */
#define PATIENCE 10.0

typedef struct {
    char *path;
    uint64_t size;
} Spooled;

struct Outbox {
    char *location;
    char *spool;
    uint64_t max_bytes;
    Store *store;
    GQueue waiting; /* of Spooled, oldest first */
    bool has_read_spool;
    bool is_away;
    double next_try;
    OutboxCounts counts;
};

static void spooled_free(void *item)
{
    g_free(((Spooled *)item)->path);
    g_free(item);
}

Outbox *outbox_new(const char *location, const char *spool, uint64_t max_bytes)
{
    Outbox *outbox = g_new0(Outbox, 1);
    outbox->location = store_resolve_location(location);
    outbox->spool = g_strdup(spool);
    outbox->max_bytes = max_bytes;
    return outbox;
}

void outbox_free(Outbox *outbox)
{
    g_clear_pointer(&outbox->store, store_free);
    g_queue_clear_full(&outbox->waiting, spooled_free);
    g_free(outbox->location);
    g_free(outbox->spool);
    g_free(outbox);
}

void outbox_set_bound(Outbox *outbox, uint64_t max_bytes)
{
    outbox->max_bytes = max_bytes;
}

Store *outbox_store(Outbox *outbox, GError **error)
{
    if (!outbox->store)
        outbox->store = store_open(outbox->location, error);
    return outbox->store;
}

OutboxCounts outbox_counts(const Outbox *outbox)
{
    OutboxCounts counts = outbox->counts;
    counts.waiting = outbox->waiting.length;
    return counts;
}

static void enqueue(Outbox *outbox, const char *path, uint64_t size)
{
    Spooled spooled = {g_strdup(path), size};
    g_queue_push_tail(&outbox->waiting, g_memdup2(&spooled, sizeof spooled));
    outbox->counts.waiting_bytes += size;
}

static void remove_oldest(Outbox *outbox)
{
    Spooled *oldest = g_queue_pop_head(&outbox->waiting);
    unlink(oldest->path);
    outbox->counts.waiting_bytes -= oldest->size;
    spooled_free(oldest);
}

static int compare_paths(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return strcmp(((const Spooled *)left)->path, ((const Spooled *)right)->path);
}

static void read_spool(Outbox *outbox)
{
    g_autoptr(GDir) folder = g_dir_open(outbox->spool, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(outbox->spool, name, NULL);
        struct stat status;
        if (g_str_has_suffix(name, SUFFIX) && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            enqueue(outbox, path, status.st_size);
    }
    g_queue_sort(&outbox->waiting, compare_paths, NULL);
    outbox->has_read_spool = true;
}

static bool add_to_store(Outbox *outbox, const Profile *profile, const ProfileOrigin *origin,
                         GError **error)
{
    Store *store = outbox_store(outbox, error);
    return store && store_add_profile(store, profile, origin, NULL, error) >= 0;
}

static bool try_to_send(Outbox *outbox, const Profile *profile, const ProfileOrigin *origin,
                        const Monitor *monitor)
{
    double started = monotonic_seconds();
    if (started < outbox->next_try)
        return false;
    g_autoptr(GError) cause = NULL;
    bool sent = add_to_store(outbox, profile, origin, &cause);
    if (!sent)
        outbox->next_try = started + PATIENCE * (monotonic_seconds() - started);
    if (!sent && !outbox->is_away)
        monitor_warn(monitor, "the store cannot be reached, so windows wait in %s: %s",
                     outbox->spool, cause->message);
    if (sent && outbox->is_away)
        monitor_note(monitor, "the store is back");
    outbox->is_away = !sent;
    return sent;
}

static GBytes *encode_with_origin(const Profile *profile, const ProfileOrigin *origin)
{
    g_autoptr(GTree) facts = g_tree_new((GCompareFunc)strcmp);
    for (GTreeNode *node = g_tree_node_first(profile->facts); node; node = g_tree_node_next(node))
        g_tree_insert(facts, g_tree_node_key(node), g_tree_node_value(node));
    const char *const labels[][2] = {{FACT_KEY, origin->key},
                                     {FACT_NAME, origin->name},
                                     {FACT_HOST_LABEL, origin->host},
                                     {FACT_SERVICE, origin->service}};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        if (labels[i][1])
            g_tree_insert(facts, (void *)labels[i][0], (void *)labels[i][1]);
    }
    Profile labelled = *profile;
    labelled.facts = facts;
    labelled.start_ns = profile->start_ns > 0 ? profile->start_ns : origin->start_ns;
    return pprof_encode(&labelled);
}

static bool spool_window(Outbox *outbox, const Profile *profile, const ProfileOrigin *origin,
                         const Monitor *monitor, GError **error)
{
    if (g_mkdir_with_parents(outbox->spool, 0700) < 0)
        return fail_errno(error, "cannot make %s", outbox->spool);
    g_autoptr(GBytes) content = encode_with_origin(profile, origin);
    size_t size = g_bytes_get_size(content);
    if (size > outbox->max_bytes)
        return fail(error, ERROR_LIMIT,
                    "the store cannot be reached, and a window is larger than the spool");
    while (outbox->counts.waiting_bytes + size > outbox->max_bytes) {
        remove_oldest(outbox);
        outbox->counts.dropped++;
        monitor_warn(monitor, "the spool %s is full, so its oldest window is dropped",
                     outbox->spool);
    }
    g_autofree char *path = g_strdup_printf("%s/%020" G_GINT64_FORMAT "-%08x" SUFFIX, outbox->spool,
                                            clock_ns(CLOCK_REALTIME), g_random_int());
    if (!file_write(path, g_bytes_get_data(content, NULL), size, 0600, error))
        return false;
    enqueue(outbox, path, size);
    return true;
}

static const char *take_fact(Profile *profile, const char *name)
{
    const char *value = profile_fact(profile, name);
    g_tree_remove(profile->facts, name);
    return value;
}

/* A kill between the commit and the unlink sends the window again, and its key stops it there. */
static bool send_oldest(Outbox *outbox, const Monitor *monitor)
{
    const Spooled *oldest = g_queue_peek_head(&outbox->waiting);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) content = file_map(oldest->path, &cause);
    g_autoptr(Profile) profile = content ? pprof_decode(content, NULL, &cause) : NULL;
    if (profile) {
        ProfileOrigin origin = {
            .kind = PROFILE_WINDOW,
            .key = take_fact(profile, FACT_KEY),
            .name = take_fact(profile, FACT_NAME),
            .host = take_fact(profile, FACT_HOST_LABEL),
            .service = take_fact(profile, FACT_SERVICE),
        };
        if (!try_to_send(outbox, profile, &origin, monitor))
            return false;
    } else {
        monitor_warn(monitor, "%s is dropped: %s", oldest->path, cause->message);
        outbox->counts.dropped++;
    }
    remove_oldest(outbox);
    return true;
}

bool outbox_deliver(Outbox *outbox, const Profile *profile, const ProfileOrigin *origin,
                    const Monitor *monitor, GError **error)
{
    if (!store_location_is_fleet(outbox->location))
        return add_to_store(outbox, profile, origin, error);
    if (!outbox->has_read_spool)
        read_spool(outbox);
    /* A failure may hide a commit, so the key and the time are fixed before the first try. */
    g_autofree char *made_key = g_uuid_string_random();
    ProfileOrigin fixed = *origin;
    fixed.key = origin->key ? origin->key : made_key;
    fixed.start_ns = origin->start_ns ? origin->start_ns : clock_ns(CLOCK_REALTIME);
    if (!try_to_send(outbox, profile, &fixed, monitor))
        return spool_window(outbox, profile, &fixed, monitor, error);
    double deadline = monotonic_seconds() + CATCH_UP_SECONDS;
    while (outbox->waiting.length > 0 && monotonic_seconds() < deadline) {
        if (!send_oldest(outbox, monitor))
            break;
    }
    return true;
}
