#include "store/history/expiry.h"

#include "store/history/levels.h"
#include "store/reserve.h"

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

/* Likewise, and adds them to `counts`. */
static bool remove_counted(Db *db, const ProfileRange *range, const char *condition,
                           HistoryCounts *counts, GError **error)
{
    g_autoptr(Sql) sql =
        sql_new("SELECT kind, COUNT(*), CAST(SUM(size) AS BIGINT) FROM profiles", NULL);
    add_range(sql, range);
    g_string_append_printf(sql->text, " AND %s GROUP BY kind", condition);
    g_autoptr(Rows) rows = sql_query(db, sql, error);
    for (size_t row = 0; rows && row < rows->count; row++) {
        bool is_window = rows_int(rows, row, 0) == PROFILE_WINDOW;
        *(is_window ? &counts->windows : &counts->roll_ups) += rows_int(rows, row, 1);
        counts->bytes += rows_int(rows, row, 2);
    }
    return rows && remove_profiles(db, range, condition, error);
}

bool expiry_give_back_space(Expiry *expiry, GError **error)
{
    Db *db = expiry->store->db;
    if (!db->driver->shrink)
        return true;
    g_autoptr(GError) cause = NULL;
    if (db->driver->shrink(db, expiry->is_disk_full, &cause))
        return true;
    if (expiry->is_disk_full || !error_is(cause, ERROR_NO_SPACE)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    expiry_make_room(expiry);
    return db->driver->shrink(db, true, error);
}

void expiry_make_room(Expiry *expiry)
{
    Db *db = expiry->store->db;
    expiry->is_disk_full = true;
    reserve_release(expiry->store->directory);
    if (db->driver->shrink)
        db->driver->shrink(db, true, NULL);
}

/* Within a transaction, removes what starts in [from, to), where nothing older is left to remove.
 */
typedef bool (*Removal)(Store *store, int64_t from, int64_t to, HistoryCounts *removed,
                        GError **error);

static bool take_step(Expiry *expiry, Removal removal, int64_t from, int64_t to, GError **error)
{
    HistoryCounts removed = expiry->removed;
    g_autoptr(Transaction) transaction = db_begin_write(expiry->store->db, UPKEEP_LOCK, error);
    if (!transaction || !removal(expiry->store, from, to, &removed, error) ||
        !transaction_commit(transaction, error))
        return false;
    expiry->removed = removed;
    return true;
}

/* All at once if there is room. Otherwise steps are halved until one fits, and then grow again. */
static bool remove_in_steps(Expiry *expiry, Removal removal, int64_t from, int64_t to,
                            GError **error)
{
    int64_t span = to - from;
    while (from < to) {
        span = MIN(span, to - from);
        g_autoptr(GError) cause = NULL;
        if (take_step(expiry, removal, from, from + span, &cause)) {
            if (expiry->is_disk_full && !expiry_give_back_space(expiry, error))
                return false;
            from += span;
            span *= 2;
        } else if (error_is(cause, ERROR_NO_SPACE) &&
                   (span > NS_PER_SECOND || !expiry->is_disk_full)) {
            expiry_make_room(expiry);
            span = (span + 1) / 2;
        } else {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (!monitor_keep_going(expiry->monitor, error))
            return false;
    }
    return true;
}

static bool remove_windows(Store *store, int64_t from, int64_t to, HistoryCounts *removed,
                           GError **error)
{
    Db *db = store->db;
    const ProfileRange range = {PROFILE_WINDOW, PROFILE_MINUTE, from, to};
    int64_t horizon = setting_get_int(db, SETTING_HORIZON, error);
    return horizon >= 0 && remove_counted(db, &range, "pending = 0", removed, error) &&
           setting_set_int(db, SETTING_HORIZON, MAX(horizon, round_up(to, NS_PER_HOUR)), error);
}

/* Removes the oldest hour of rolled-up windows before `before`. 1 if there was one, 0 or -1. */
static int drop_oldest_windows(Expiry *expiry, int64_t before, GError **error)
{
    ProfileRange old = {PROFILE_WINDOW, PROFILE_MINUTE, 0, round_down(before, NS_PER_HOUR)};
    int64_t first = find_first(expiry->store->db, old, "pending = 0", error);
    if (first <= 0)
        return (int)first;
    int64_t hour = round_down(first, NS_PER_HOUR);
    return remove_in_steps(expiry, remove_windows, hour, hour + NS_PER_HOUR, error) ? 1 : -1;
}

bool expire_windows(Expiry *expiry, int64_t before_ns, GError **error)
{
    int dropped;
    do
        dropped = drop_oldest_windows(expiry, before_ns, error);
    while (dropped > 0);
    return dropped == 0;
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

/* An hour whose windows are gone cannot be split, and goes whole. */
static bool remove_history(Store *store, int64_t from G_GNUC_UNUSED, int64_t to,
                           HistoryCounts *removed, GError **error)
{
    Db *db = store->db;
    int64_t horizon = setting_get_int(db, SETTING_HORIZON, error);
    int64_t cut = to < horizon ? round_up(to, NS_PER_HOUR) : to;
    const ProfileRange old = {PROFILE_WINDOW, PROFILE_DAY, 0, cut};
    return horizon >= 0 && remove_counted(db, &old, "TRUE", removed, error) &&
           reopen_buckets(db, &HOST_CHAIN, cut, error) &&
           (!store_is_fleet(store) || reopen_buckets(db, &FLEET_CHAIN, cut, error)) &&
           db_run(db, "DELETE FROM receipts WHERE start_ns < ?", DB_ARGS(db_int(cut)), error);
}

static bool cut_history(Expiry *expiry, int64_t cut, GError **error)
{
    const ProfileRange old = {PROFILE_WINDOW, PROFILE_DAY, 0, cut};
    int64_t first = find_first(expiry->store->db, old, "TRUE", error);
    return first <= 0 ? first == 0 : remove_in_steps(expiry, remove_history, first, cut, error);
}

bool expire_history(Expiry *expiry, int64_t before_ns, GError **error)
{
    int64_t horizon = setting_get_int(expiry->store->db, SETTING_HORIZON, error);
    int64_t cut = before_ns < horizon ? round_down(before_ns, NS_PER_HOUR) : before_ns;
    return horizon >= 0 && cut_history(expiry, cut, error);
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

bool expire_to_size(Expiry *expiry, uint64_t max_bytes, int64_t now_ns, GError **error)
{
    for (;;) {
        int64_t overflow = find_overflow(expiry->store->db, max_bytes, error);
        if (overflow <= 0)
            return overflow == 0;
        int dropped = drop_oldest_windows(expiry, now_ns, error);
        if (dropped < 0 || (dropped == 0 && !cut_history(expiry, overflow + 1, error)))
            return false;
    }
}
