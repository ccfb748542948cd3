#include "store/upkeep.h"

#include "store/history/code.h"
#include "store/history/levels.h"
#include "store/history/roll_up.h"

/* A blob is put before the row that refers to it, so a new one is left alone for this long. */
#define BLOB_GRACE_NS NS_PER_HOUR
#define SETTING_LAST_SWEEP "last_sweep_ns"
#define SETTING_SWEEP_BEFORE "previous_sweep_ns"

/* From this age on, whole days expire, which spares rolling the oldest day up again each hour. */
#define WHOLE_DAYS_FROM (7 * NS_PER_DAY)

/* Profiles of the kinds from `first` to `last` that start in [from, to). */
typedef struct {
    ProfileKind first;
    ProfileKind last;
    int64_t from;
    int64_t to;
} ProfileRange;

static void add_range(Sql *sql, const ProfileRange *range)
{
    sql_add(sql, " WHERE kind IN (", NULL);
    for (ProfileKind kind = range->first; kind <= range->last; kind++)
        sql_add(sql, kind < range->last ? "?, " : "?)", DB_ARGS(db_int(kind)));
    sql_add(sql, " AND start_ns >= ? AND start_ns < ?",
            DB_ARGS(db_int(range->from), db_int(range->to)));
}

/* The start of the first profile in the range that meets `condition`, 0 if none does, or -1. */
static int64_t find_first(Db *db, ProfileRange range, const char *condition, GError **error)
{
    int64_t first = 0;
    for (ProfileKind kind = range.first; kind <= range.last; kind++) {
        g_autoptr(Sql) sql = sql_new("SELECT start_ns FROM profiles", NULL);
        add_range(sql, &(ProfileRange){kind, kind, range.from, first ? first : range.to});
        g_string_append_printf(sql->text, " AND %s ORDER BY start_ns LIMIT 1", condition);
        g_autoptr(Rows) rows = sql_query(db, sql, error);
        if (!rows)
            return -1;
        first = rows->count > 0 ? rows_int(rows, 0, 0) : first;
    }
    return first;
}

/* The rows that belong to a profile go after it, so that one that arrives meanwhile stays whole. */
static bool remove_profiles(Db *db, const ProfileRange *range, const char *condition,
                            GError **error)
{
    g_autoptr(Sql) profiles = sql_new("DELETE FROM profiles", NULL);
    add_range(profiles, range);
    g_string_append_printf(profiles->text, " AND %s", condition);
    if (!sql_run(db, profiles, error))
        return false;
    const char *const tables[] = {"profile_contents", "binary_totals"};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autoptr(Sql) sql = sql_new("DELETE FROM ", NULL);
        g_string_append_printf(sql->text, "%s AS owned", tables[i]);
        add_range(sql, range);
        sql_add(sql,
                " AND NOT EXISTS (SELECT 1 FROM profiles p WHERE p.kind = owned.kind"
                " AND p.start_ns = owned.start_ns AND p.id = owned.profile_id)",
                NULL);
        if (!sql_run(db, sql, error))
            return false;
    }
    return true;
}

/* Removes the oldest hour of rolled-up windows before `before`. 1 if there was one, 0 or -1. */
static int drop_oldest_windows(Db *db, int64_t before, GError **error)
{
    ProfileRange hour = {PROFILE_WINDOW, PROFILE_MINUTE, 0, round_down(before, NS_PER_HOUR)};
    int64_t first = find_first(db, hour, "pending = 0", error);
    if (first <= 0)
        return (int)first;
    hour.from = round_down(first, NS_PER_HOUR);
    hour.to = hour.from + NS_PER_HOUR;
    g_autoptr(Transaction) transaction = db_begin_write(db, UPKEEP_LOCK, error);
    int64_t horizon = transaction ? setting_get_int(db, SETTING_HORIZON, error) : -1;
    bool done = horizon >= 0 && remove_profiles(db, &hour, "pending = 0", error) &&
                setting_set_int(db, SETTING_HORIZON, MAX(horizon, hour.to), error) &&
                transaction_commit(transaction, error);
    return done ? 1 : -1;
}

/* The roll-ups of a bucket that the cut runs through go, and its rest is pending again. */
static bool reopen_buckets(Db *db, const Chain *chain, int64_t cut, GError **error)
{
    const char *hosts = chain->spans_hosts ? "host = ''" : "host <> ''";
    for (size_t level = chain->level_count - 1; level > 0; level--) {
        ProfileKind kind = chain->levels[level];
        ProfileKind below = chain->levels[level - 1];
        int64_t end = round_up(cut, span_of(kind));
        g_autoptr(Sql) sql = sql_new("UPDATE profiles SET pending = pending | ?",
                                     DB_ARGS(db_int(chain->pending_bit)));
        add_range(sql, &(ProfileRange){below, below, cut, end});
        g_string_append_printf(sql->text, " AND %s", below == PROFILE_WINDOW ? "TRUE" : hosts);
        if (!remove_profiles(db, &(ProfileRange){kind, kind, cut, end}, hosts, error) ||
            !sql_run(db, sql, error))
            return false;
    }
    return true;
}

/* Removes the history before `cut`; an hour whose windows are gone goes only if `whole_hour`. */
static bool cut_history(Store *store, int64_t cut, bool whole_hour, GError **error)
{
    Db *db = store->db;
    g_autoptr(Transaction) transaction = db_begin_write(db, UPKEEP_LOCK, error);
    int64_t horizon = transaction ? setting_get_int(db, SETTING_HORIZON, error) : -1;
    if (horizon < 0)
        return false;
    if (cut < horizon)
        cut = whole_hour ? round_up(cut, NS_PER_HOUR) : round_down(cut, NS_PER_HOUR);
    ProfileRange old = {PROFILE_WINDOW, PROFILE_DAY, 0, cut};
    int64_t first = find_first(db, old, "TRUE", error);
    if (first <= 0)
        return first == 0;
    return remove_profiles(db, &old, "TRUE", error) &&
           reopen_buckets(db, &HOST_CHAIN, cut, error) &&
           (!store_is_fleet(store) || reopen_buckets(db, &FLEET_CHAIN, cut, error)) &&
           db_run(db, "DELETE FROM receipts WHERE start_ns < ?", DB_ARGS(db_int(cut)), error) &&
           transaction_commit(transaction, error);
}

/* `seconds` before now; 0 if that is no limit, or before the beginning. */
static int64_t time_before(int64_t now_ns, double seconds)
{
    double ns = seconds * NS_PER_SECOND;
    return ns > 0 && ns < (double)now_ns ? now_ns - (int64_t)ns : 0;
}

static bool expire_by_age(Store *store, const Retention *retention, int64_t now_ns,
                          const Monitor *monitor, GError **error)
{
    int64_t cut = time_before(now_ns, retention->max_age_seconds);
    if (now_ns - cut >= WHOLE_DAYS_FROM)
        cut = round_down(cut, NS_PER_DAY);
    if (cut > 0 && !cut_history(store, cut, false, error))
        return false;
    int64_t before = time_before(now_ns, retention->window_seconds);
    int dropped;
    while ((dropped = drop_oldest_windows(store->db, before, error)) > 0) {
        if (!monitor_keep_going(monitor, error))
            return false;
    }
    return dropped == 0;
}

/* The start of the newest profile that does not fit, 0 if all fit, or -1. */
static int64_t find_overflow(Db *db, uint64_t max_bytes, GError **error)
{
    int64_t used = db_query_int(
        db, "SELECT CAST(SUM(size) AS BIGINT) FROM profiles WHERE kind >= 3", NULL, error);
    if (used < 0 || (uint64_t)used <= max_bytes)
        return MIN(used, 0);
    return db_query_int(
        db,
        "SELECT MAX(start_ns) FROM (SELECT start_ns, SUM(size) OVER (ORDER BY"
        " start_ns DESC) AS used FROM profiles WHERE kind >= 3) sums WHERE used > ?",
        DB_ARGS(db_count(max_bytes)), error);
}

static bool expire_by_size(Store *store, uint64_t max_bytes, int64_t now_ns, const Monitor *monitor,
                           GError **error)
{
    while (max_bytes > 0) {
        int64_t overflow = find_overflow(store->db, max_bytes, error);
        if (overflow <= 0)
            return overflow == 0;
        int dropped = drop_oldest_windows(store->db, now_ns, error);
        if (dropped < 0 || (dropped == 0 && !cut_history(store, overflow + 1, true, error)) ||
            !monitor_keep_going(monitor, error))
            return false;
    }
    return true;
}

/* These look through whole tables, so they are done once an hour. */
static bool sweep(Store *store, int64_t now_ns, int64_t history_start_ns, const Monitor *monitor,
                  GError **error)
{
    Db *db = store->db;
    int64_t last = setting_get_int(db, SETTING_LAST_SWEEP, error);
    if (last < 0 || ABS(now_ns - last) < NS_PER_HOUR)
        return last >= 0;
    return setting_set_int(db, SETTING_SWEEP_BEFORE, last, error) &&
           setting_set_int(db, SETTING_LAST_SWEEP, now_ns, error) &&
           blobs_sweep(store, now_ns - BLOB_GRACE_NS, history_start_ns, monitor, error) &&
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

static bool expire(Store *store, const Retention *retention, int64_t now_ns, const Monitor *monitor,
                   GError **error)
{
    const char *shrink = store->db->driver->shrink;
    int64_t believed_ns =
        retention->doubts_clock ? believable_time(store->db, now_ns, error) : now_ns;
    return believed_ns >= 0 && expire_by_age(store, retention, believed_ns, monitor, error) &&
           expire_by_size(store, retention->max_bytes, now_ns, monitor, error) &&
           sweep(store, now_ns, time_before(believed_ns, retention->max_age_seconds), monitor,
                 error) &&
           (!shrink || db_script(store->db, shrink, error));
}

bool store_upkeep(Store *store, const Retention *retention, int64_t now_ns, const Monitor *monitor,
                  GError **error)
{
    /* On a full disk no roll-up can be written, and expiry is what helps. */
    g_autoptr(GError) cause = NULL;
    if (roll_up(store, now_ns, monitor, &cause))
        return expire(store, retention, now_ns, monitor, error);
    if (error_is(cause, ERROR_NO_SPACE))
        expire(store, retention, now_ns, monitor, NULL);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
