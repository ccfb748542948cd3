#include "views/inventory.h"

#include "base/clock.h"
#include "store/rollout.h"
#include "views/cells.h"

enum { SHORT_ID_DIGITS = 12 };

static void add_identity(Table *table, const char *id)
{
    table_add_text(table, id);
    if (id)
        table_show_as(table, "%.*s", SHORT_ID_DIGITS, id);
}

Table *inventory_of_profiles(const GPtrArray *entries, bool with_hosts)
{
    const Column columns[] = {
        {"id", "Input"},
        {"kind", "Kind"},
        {"start_time", "Start"},
        {"duration_seconds", "Duration"},
        {"samples", "Samples"},
        {"lost_samples", NULL},
        {"size_bytes", "Size"},
        {"host", with_hosts ? "Host" : NULL},
        {"service", with_hosts ? "Service" : NULL},
        {"name", "Name"},
        {0},
    };
    Table *table = table_new(columns);
    for (size_t i = 0; i < entries->len; i++) {
        const ProfileEntry *entry = entries->pdata[i];
        table_add_int(table, entry->id);
        table_show_as(table, "store:%" G_GINT64_FORMAT, entry->id);
        table_add_text(table, profile_kind_name(entry->kind));
        table_add_time(table, entry->start_ns);
        table_add_seconds(table, (double)entry->duration_ns / NS_PER_SECOND);
        table_add_amount(table, entry->samples, "count");
        table_add_uint(table, entry->lost_samples);
        table_add_amount(table, entry->size, "bytes");
        table_add_text(table, entry->host);
        table_add_text(table, entry->service);
        table_add_text(table, entry->name);
    }
    return table;
}

Table *inventory_of_binaries(Store *store, const HistoryQuery *query, size_t limit, GError **error)
{
    static const Column columns[] = {
        {"samples", "Samples"},   {"self", "Self"},         {"event", "Event"},   {"unit", NULL},
        {"branches", "Branches"}, {"build_id", "Build id"}, {"binary", "Binary"}, {0},
    };
    g_autoptr(GPtrArray) totals = history_binaries(store, query, error);
    if (!totals)
        return NULL;
    Table *table = table_new(columns);
    for (size_t i = 0; i < totals->len && (limit == 0 || i < limit); i++) {
        const BinaryTotal *total = totals->pdata[i];
        table_add_amount(table, total->samples, "count");
        table_add_amount(table, total->value, total->unit);
        table_add_text(table, total->metric);
        table_add_text(table, total->unit);
        table_add_amount(table, total->branches, "count");
        add_identity(table, total->build_id);
        table_add_text(table, total->path);
    }
    return table;
}

static void add_job(Table *table, const FleetJob *job, const Rollout *rollout)
{
    table_add_int(table, job->id);
    table_add_time(table, job->requested_ns);
    table_add_text(table, job->requested_by);
    table_add_text(table, job->path);
    add_identity(table, job->original_hash);
    table_add_text(table, rollout->bar ? "stopped" : job->state);
    table_add_text(table, job->worker);
    table_add_int(table, job->takeovers);
    table_add_text(table, job->verdict);
    table_add_text(table, job->candidate_hash);
    table_add_int(table, rollout->admitted);
    table_add_int(table, rollout->healthy);
    table_add_text(table, rollout->bar ? rollout->bar : job->reason);
}

Table *inventory_of_jobs(Store *store, size_t limit, GError **error)
{
    static const Column columns[] = {
        {"id", "Job"},
        {"requested_time", "Requested"},
        {"requested_by", NULL},
        {"binary", "Binary"},
        {"original_hash", "Original"},
        {"state", "State"},
        {"worker", "Worker"},
        {"takeovers", NULL},
        {"verdict", "Verdict"},
        {"candidate_hash", NULL},
        {"hosts", "Hosts"},
        {"healthy", "Healthy"},
        {"reason", "Reason"},
        {0},
    };
    g_autoptr(GPtrArray) jobs = store_list_jobs(store, NULL, error);
    g_autoptr(Table) table = table_new(columns);
    for (size_t i = 0; jobs && i < jobs->len && (limit == 0 || i < limit); i++) {
        const FleetJob *job = jobs->pdata[i];
        g_auto(Rollout) rollout = {0};
        if (job->candidate_hash && !rollout_read(store, job->candidate_hash, &rollout, error))
            return NULL;
        add_job(table, job, &rollout);
    }
    return jobs ? g_steal_pointer(&table) : NULL;
}
