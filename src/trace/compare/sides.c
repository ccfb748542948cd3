#include "trace/compare/sides.h"

static void side_clear(Side *side)
{
    g_clear_pointer(&side->runs, g_ptr_array_unref);
    g_clear_pointer(&side->inputs, g_ptr_array_unref);
}

void sides_clear(Sides *sides)
{
    side_clear(&sides->old);
    side_clear(&sides->new);
    g_clear_pointer(&sides->shared_inputs, g_array_unref);
    g_clear_pointer(&sides->pairs, g_array_unref);
}

/* `wanted`, if any run was traced so; else the latest tracing, or NULL. */
static const char *find_tracing(const GPtrArray *runs, const char *wanted)
{
    const char *latest = NULL;
    for (size_t i = 0; i < runs->len; i++) {
        const TraceRun *run = runs->pdata[i];
        if (wanted && g_strcmp0(run->tracing, wanted) == 0)
            return wanted;
        latest = run->tracing ? run->tracing : latest;
    }
    return latest;
}

static bool take_side(Side *side, const GPtrArray *runs, const TraceRun *latest, const char *name,
                      GError **error)
{
    if (!latest)
        return fail(error, ERROR_NOT_FOUND,
                    "there are no runs of a %s build; name two experiments, or two builds of one",
                    name);
    side->latest = latest;
    side->runs = runs_of_build(runs, &latest->build);
    side->inputs = runs_by_input(side->runs);
    if (side->runs->len == 0)
        return fail(error, ERROR_FAILED, "every run of the %s build failed, the last because %s",
                    name, latest->failure);
    return true;
}

static bool take_apart(Sides *sides, const GPtrArray *old_runs, const GPtrArray *new_runs,
                       const TraceRun *newest, const BuildFilter *old_build, GError **error)
{
    if (!take_side(&sides->new, new_runs, newest, "new", error))
        return false;
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (size_t i = 0; i < old_runs->len; i++) {
        TraceRun *run = old_runs->pdata[i];
        if (old_runs != new_runs || !trace_build_equal(&run->build, &newest->build))
            g_ptr_array_add(others, run);
    }
    return take_side(&sides->old, others, runs_latest(others, old_build), "baseline", error);
}

static bool are_partners(const TraceRun *first, const TraceRun *second)
{
    return first->is_baseline != second->is_baseline && first->round == second->round &&
           g_str_equal(first->input, second->input);
}

static GArray *list_pairs(const GPtrArray *runs)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(RunPair));
    for (size_t i = 1; i < runs->len; i++) {
        const TraceRun *first = runs->pdata[i - 1];
        const TraceRun *second = runs->pdata[i];
        if (!are_partners(first, second))
            continue;
        RunPair pair = first->is_baseline ? (RunPair){first, second} : (RunPair){second, first};
        if (!first->failure && !second->failure)
            g_array_append_val(pairs, pair);
        i++;
    }
    return pairs;
}

static bool take_in_turns(Sides *sides, const GPtrArray *runs, const TraceRun *newest,
                          GError **error)
{
    g_autoptr(GPtrArray) both = g_ptr_array_new();
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    g_autoptr(GPtrArray) new = g_ptr_array_new();
    for (size_t i = 0; i < runs->len; i++) {
        TraceRun *run = runs->pdata[i];
        if (g_strcmp0(run->pairing, newest->pairing) == 0) {
            g_ptr_array_add(both, run);
            g_ptr_array_add(run->is_baseline ? old : new, run);
        }
    }
    sides->pairs = list_pairs(both);
    const TraceRun *baseline = old->len ? old->pdata[old->len - 1] : NULL;
    return take_side(&sides->new, new, newest, "new", error) &&
           take_side(&sides->old, old, baseline, "baseline", error);
}

static GArray *list_shared_inputs(const Side *old, const Side *new)
{
    g_autoptr(GHashTable) old_inputs = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < old->inputs->len; i++) {
        GPtrArray *runs = old->inputs->pdata[i];
        g_hash_table_insert(old_inputs, (void *)first_run(runs)->input, runs);
    }
    GArray *shared = g_array_new(FALSE, FALSE, sizeof(Stratum));
    for (size_t i = 0; i < new->inputs->len; i++) {
        GPtrArray *runs = new->inputs->pdata[i];
        Stratum stratum = {{g_hash_table_lookup(old_inputs, first_run(runs)->input), runs}};
        if (stratum.runs[OLD])
            g_array_append_val(shared, stratum);
    }
    return shared;
}

/* The runs that took turns with the new build are listed as of the type "baseline". */
static bool names_other_baseline(const GPtrArray *runs, const BuildFilter *filter)
{
    if (!filter->range && g_strcmp0(filter->type, BASELINE_BUILD_TYPE) == 0)
        return runs_latest(runs, filter) != NULL;
    return filter->type || filter->range;
}

bool sides_take(Sides *sides, const GPtrArray *old_runs, const GPtrArray *new_runs,
                const CompareOptions *options, GError **error)
{
    const TraceRun *newest = runs_latest(new_runs, &options->new_build);
    bool names_baseline =
        old_runs != new_runs || names_other_baseline(old_runs, &options->old_build);
    bool is_taken = newest && newest->pairing && !names_baseline
                        ? take_in_turns(sides, new_runs, newest, error)
                        : take_apart(sides, old_runs, new_runs, newest, &options->old_build, error);
    if (!is_taken)
        return false;
    for (size_t i = 0; i < new_runs->len; i++) {
        const TraceRun *run = new_runs->pdata[i];
        sides->new_failures +=
            run->failure && trace_build_equal(&run->build, &sides->new.latest->build);
    }
    sides->new.tracing = find_tracing(sides->new.runs, NULL);
    sides->old.tracing = find_tracing(sides->old.runs, sides->new.tracing);
    sides->shared_inputs = list_shared_inputs(&sides->old, &sides->new);
    return true;
}
