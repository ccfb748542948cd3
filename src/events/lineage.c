#include "events/lineage.h"

#include "base/order.h"
#include "symbols/jit/home.h"

#include <errno.h>
#include <signal.h>

struct Lineage {
    bool keeps_history;
    GHashTable *runs; /* pid to a GPtrArray of ProcessRun, oldest first */
};

static void clear_run(void *item)
{
    ProcessRun *run = item;
    if (run->state)
        run->free_state(run->state);
    g_clear_pointer(&run->parent, process_run_unref);
    g_free(run->program);
    g_free(run->dump_path);
}

ProcessRun *process_run_ref(ProcessRun *run)
{
    return g_rc_box_acquire(run);
}

void process_run_unref(ProcessRun *run)
{
    g_rc_box_release_full(run, clear_run);
}

void process_run_set_parent(ProcessRun *run, ProcessRun *parent)
{
    for (const ProcessRun *above = parent; above; above = above->parent) {
        if (above == run)
            return;
    }
    if (run->parent || parent->ancestors >= MAX_ANCESTORS)
        return;
    run->parent = process_run_ref(parent);
    run->ancestors = parent->ancestors + 1;
}

Lineage *lineage_new(bool keeps_history)
{
    Lineage *lineage = g_new(Lineage, 1);
    lineage->keeps_history = keeps_history;
    lineage->runs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return lineage;
}

void lineage_free(Lineage *lineage)
{
    g_hash_table_unref(lineage->runs);
    g_free(lineage);
}

static ProcessRun *start_run(Lineage *lineage, uint32_t pid, uint64_t since)
{
    GPtrArray *runs = g_hash_table_lookup(lineage->runs, GUINT_TO_POINTER(pid));
    if (!runs || !lineage->keeps_history) {
        runs = g_ptr_array_new_full(1, (GDestroyNotify)process_run_unref);
        g_hash_table_insert(lineage->runs, GUINT_TO_POINTER(pid), runs);
    }
    ProcessRun *run = g_rc_box_new0(ProcessRun);
    run->pid = pid;
    run->since = since;
    g_ptr_array_add(runs, run);
    return run;
}

ProcessRun *lineage_run_at(Lineage *lineage, uint32_t pid, uint64_t time, uint64_t *until)
{
    if (!g_hash_table_contains(lineage->runs, GUINT_TO_POINTER(pid)))
        start_run(lineage, pid, 0);
    const GPtrArray *runs = g_hash_table_lookup(lineage->runs, GUINT_TO_POINTER(pid));
    size_t before =
        1 + COUNT_LEADING(i, runs->len - 1, ((ProcessRun *)runs->pdata[i + 1])->since <= time);
    if (until)
        *until = before < runs->len ? ((ProcessRun *)runs->pdata[before])->since - 1 : UINT64_MAX;
    return runs->pdata[before - 1];
}

static ProcessRun *present_run(Lineage *lineage, uint32_t pid)
{
    return lineage_run_at(lineage, pid, UINT64_MAX, NULL);
}

static void apply_fork(Lineage *lineage, const Change *change)
{
    if (change->pid == change->parent_pid || change->was_running || change->time == 0)
        return;
    ProcessRun *parent = present_run(lineage, change->parent_pid);
    ProcessRun *child = start_run(lineage, change->pid, change->time);
    child->program = g_strdup(parent->program);
    process_run_set_parent(child, parent);
}

ProcessRun *lineage_apply(Lineage *lineage, const Change *change)
{
    pid_t own_pid;
    if (change->kind == CHANGE_FORK) {
        apply_fork(lineage, change);
    } else if (change->kind == CHANGE_EXEC) {
        start_run(lineage, change->pid, change->time)->program = g_strdup(change->name);
    } else if (change->kind == CHANGE_NAME && change->pid == change->tid) {
        ProcessRun *run = present_run(lineage, change->pid);
        run->program = run->program ? run->program : g_strdup(change->name);
    } else if (change->kind == CHANGE_MAP && is_jitdump_path(change->name, &own_pid)) {
        ProcessRun *run = present_run(lineage, change->pid);
        g_free(run->dump_path);
        run->dump_path = g_strdup(change->name);
        return run;
    }
    return NULL;
}

size_t lineage_count(const Lineage *lineage)
{
    return g_hash_table_size(lineage->runs);
}

static gboolean has_ended(void *key, void *value G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    pid_t pid = GPOINTER_TO_INT(key);
    return pid <= 0 || (kill(pid, 0) < 0 && errno == ESRCH);
}

void lineage_forget_ended(Lineage *lineage)
{
    g_hash_table_foreach_remove(lineage->runs, has_ended, NULL);
}
