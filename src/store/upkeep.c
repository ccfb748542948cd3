#include "store/upkeep.h"

#include "store/history/code.h"
#include "store/history/expiry.h"
#include "store/history/levels.h"
#include "store/history/roll_up.h"
#include "store/reserve.h"

/* A blob is put before the row that refers to it, so a new one is left alone for this long. */
#define BLOB_GRACE_NS NS_PER_HOUR
#define SETTING_LAST_SWEEP "last_sweep_ns"
#define SETTING_SWEEP_BEFORE "previous_sweep_ns"

/* From this age on, whole days expire, which spares rolling the oldest day up again each hour. */
#define WHOLE_DAYS_FROM (7 * NS_PER_DAY)

typedef struct {
    Expiry expiry;
    const Retention *retention;
    int64_t now_ns;
    bool is_by_hand;
    BlobCounts removed_blobs;
} Upkeep;

/* `seconds` before now; 0 if that is no limit, or before the beginning. */
static int64_t time_before(int64_t now_ns, double seconds)
{
    double ns = seconds * NS_PER_SECOND;
    return ns > 0 && ns < (double)now_ns ? now_ns - (int64_t)ns : 0;
}

static bool expire_by_age(Upkeep *upkeep, int64_t now_ns, GError **error)
{
    int64_t cut = time_before(now_ns, upkeep->retention->max_age_seconds);
    if (now_ns - cut >= WHOLE_DAYS_FROM)
        cut = round_down(cut, NS_PER_DAY);
    return (cut == 0 || expire_history(&upkeep->expiry, cut, error)) &&
           expire_windows(&upkeep->expiry, time_before(now_ns, upkeep->retention->window_seconds),
                          error);
}

/* These look through whole tables, so they are done once an hour unless room is wanted now. */
static bool sweep(Upkeep *upkeep, int64_t history_start_ns, GError **error)
{
    Store *store = upkeep->expiry.store;
    Db *db = store->db;
    int64_t now_ns = upkeep->now_ns;
    int64_t last = setting_get_int(db, SETTING_LAST_SWEEP, error);
    if (last < 0)
        return false;
    bool is_due = ABS(now_ns - last) >= NS_PER_HOUR;
    if (!is_due && !upkeep->is_by_hand && !upkeep->expiry.is_disk_full)
        return true;
    if (is_due && !(setting_set_int(db, SETTING_SWEEP_BEFORE, last, error) &&
                    setting_set_int(db, SETTING_LAST_SWEEP, now_ns, error)))
        return false;
    return blobs_sweep(store, now_ns - BLOB_GRACE_NS, history_start_ns, &upkeep->removed_blobs,
                       upkeep->expiry.monitor, error) &&
           code_sweep(store, error) &&
           (!store_is_fleet(store) || db_run(db, "SELECT perfsmith_drop_days(?)",
                                             DB_ARGS(db_int(now_ns / NS_PER_DAY - 1)), error));
}

/*
 * A clock that is years ahead for a moment, as after a boot, must not take the history with it. So
 * the time is at most a day past each of the last two hourly sweeps. -1 on failure.
 */
static int64_t believable_time(Db *db, int64_t now_ns, GError **error)
{
    const char *const sweeps[] = {SETTING_LAST_SWEEP, SETTING_SWEEP_BEFORE};
    for (size_t i = 0; i < G_N_ELEMENTS(sweeps); i++) {
        int64_t swept_ns = setting_get_int(db, sweeps[i], error);
        if (swept_ns < 0)
            return -1;
        if (swept_ns > 0 && now_ns - swept_ns > NS_PER_DAY)
            now_ns = swept_ns + NS_PER_DAY;
    }
    return now_ns;
}

static bool expire(Upkeep *upkeep, GError **error)
{
    const Retention *retention = upkeep->retention;
    Expiry *expiry = &upkeep->expiry;
    int64_t believed_ns = retention->doubts_clock
                              ? believable_time(expiry->store->db, upkeep->now_ns, error)
                              : upkeep->now_ns;
    return believed_ns >= 0 && expire_by_age(upkeep, believed_ns, error) &&
           (retention->max_bytes == 0 ||
            expire_to_size(expiry, retention->max_bytes, upkeep->now_ns, error)) &&
           sweep(upkeep, time_before(believed_ns, retention->max_age_seconds), error) &&
           expiry_give_back_space(expiry, error);
}

static bool do_what_is_due(Upkeep *upkeep, GError **error)
{
    Expiry *expiry = &upkeep->expiry;
    g_autoptr(GError) cause = NULL;
    if (roll_up(expiry->store, upkeep->now_ns, expiry->monitor, &cause) && expire(upkeep, &cause))
        return true;
    if (!error_is(cause, ERROR_NO_SPACE)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    /* Expiry comes first now, to make room for the roll-ups; more may expire once they are made. */
    expiry_make_room(expiry);
    if (!expire(upkeep, error))
        return false;
    reserve_keep(expiry->store->directory);
    return roll_up(expiry->store, upkeep->now_ns, expiry->monitor, error) && expire(upkeep, error);
}

static bool run(Upkeep *upkeep, GError **error)
{
    bool is_done = do_what_is_due(upkeep, error);
    if (upkeep->expiry.is_disk_full)
        expiry_give_back_space(&upkeep->expiry, NULL);
    reserve_keep(upkeep->expiry.store->directory);
    return is_done;
}

bool store_upkeep(Store *store, const Retention *retention, int64_t now_ns, const Monitor *monitor,
                  GError **error)
{
    return run(&(Upkeep){{store, monitor}, retention, now_ns}, error);
}

Store *store_open_to_tidy(const char *location, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Store *store = store_open(location, &cause);
    if (store)
        return store;
    if (!error_is(cause, ERROR_NO_SPACE) || store_location_is_fleet(location)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    g_autofree char *directory = store_resolve_location(location);
    reserve_release(directory);
    return store_open(location, error);
}

bool store_tidy(Store *store, const Retention *retention, int64_t now_ns, Removed *removed,
                const Monitor *monitor, GError **error)
{
    Upkeep upkeep = {{store, monitor}, retention, now_ns, .is_by_hand = true};
    bool is_done = run(&upkeep, error);
    const HistoryCounts *history = &upkeep.expiry.removed;
    *removed = (Removed){
        .windows = history->windows,
        .roll_ups = history->roll_ups,
        .candidates = upkeep.removed_blobs.candidates,
        .bytes = history->bytes + upkeep.removed_blobs.candidate_bytes,
    };
    return is_done;
}
