#include "trace/run/plan.h"

#include "base/text.h"
#include "trace/run/program.h"

enum { PAIRING_DIGITS = 16 };

struct Planner {
    const Campaign *campaign;
    const GArray *placeholders;
    const Monitor *monitor;
    GHashTable *programs;   /* by name */
    GHashTable *times_seen; /* by what a run does: a file may list an input twice */
};

void plan_clear(Plan *plan)
{
    g_clear_pointer(&plan->run, trace_run_free);
    g_strfreev(plan->command);
    g_strfreev(plan->plain);
    g_strfreev(plan->flags);
}

Planner *planner_new(const Campaign *campaign, const GArray *placeholders, const Monitor *monitor)
{
    Planner *planner = g_new(Planner, 1);
    *planner = (Planner){
        .campaign = campaign,
        .placeholders = placeholders,
        .monitor = monitor,
        .programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)traced_program_free),
        .times_seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return planner;
}

void planner_free(Planner *planner)
{
    g_hash_table_unref(planner->programs);
    g_hash_table_unref(planner->times_seen);
    g_free(planner);
}

static const TracedProgram *find_program(Planner *planner, const char *name, GError **error)
{
    const Campaign *campaign = planner->campaign;
    if (!name) {
        set_error(error, ERROR_USAGE, "the command is empty");
        return NULL;
    }
    TracedProgram *program = g_hash_table_lookup(planner->programs, name);
    if (program || !(program = traced_program_find(name, campaign->directory, error)))
        return program;
    g_hash_table_insert(planner->programs, g_strdup(name), program);
    if (campaign->selection && program->is_instrumented && !campaign->is_plain_only)
        monitor_warn(planner->monitor,
                     "%s calls the tracer from every function, whatever the selection; use a "
                     "build without -pg or -finstrument-functions",
                     name);
    return program;
}

/* The values that the command is given; without any, its arguments. */
static char *describe_input(const Planner *planner, const GArray *parameters, char **command)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < parameters->len; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        if (planner->placeholders->len > 0 &&
            !parameters_get(planner->placeholders, parameter->name) &&
            !parameters_get(planner->campaign->parameters, parameter->name))
            continue;
        g_autofree char *name = g_ascii_strdown(parameter->name, -1);
        g_autofree char *value = text_join_command((char *[]){parameter->value, NULL});
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", name, value);
    }
    if (text->len > 0)
        return g_string_free(text, FALSE);
    g_string_free(text, TRUE);
    return text_join_command(command + 1);
}

static const char *keep_words(TraceRun *run, char *const *words)
{
    g_autofree char *text = words ? text_join_command(words) : NULL;
    return trace_run_keep(run, text);
}

static void label_run(const Campaign *campaign, const TracedProgram *program, TraceRun *run)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%FT%TZ");
    g_autofree char *directory =
        g_canonicalize_filename(campaign->directory ? campaign->directory : ".", NULL);
    run->experiment = trace_run_keep(run, campaign->experiment);
    run->start_time = trace_run_keep(run, date);
    run->build.type =
        run->is_baseline ? BASELINE_BUILD_TYPE : trace_run_keep(run, campaign->build_type);
    run->build.range = run->is_baseline ? NULL : trace_run_keep(run, campaign->build_range);
    run->build.program = trace_run_keep(run, program->hash);
    run->directory = trace_run_keep(run, directory);
    run->selection = trace_run_keep(run, campaign->selection);
}

bool planner_plan(Planner *planner, const GArray *parameters, bool is_baseline, Plan *plan,
                  GError **error)
{
    const Campaign *campaign = planner->campaign;
    TraceRun *run = plan->run = trace_run_new();
    parameters_set_all(run->parameters, parameters);
    parameters_set_all(run->parameters, campaign->parameters);
    char *const *words = is_baseline ? campaign->baseline_command : campaign->command;
    if (!(plan->command = placeholders_fill(words, run->parameters, error)) ||
        !(plan->plain =
              placeholders_fill(campaign->plain_command ?: words, run->parameters, error)))
        return false;
    const TracedProgram *program = find_program(planner, plan->command[0], error);
    if (!program)
        return false;
    if (!plan->plain[0])
        return fail(error, ERROR_USAGE, "the plain command is empty");
    plan->flags = traced_program_flags(program, campaign->uftrace_flags);
    g_autofree char *input = describe_input(planner, run->parameters, plan->command);
    run->is_baseline = is_baseline;
    label_run(campaign, program, run);
    run->input = trace_run_keep(run, input);
    run->command = keep_words(run, plan->command);
    run->plain_command = keep_words(run, campaign->is_traced_only ? NULL : plan->plain);
    run->tracing = keep_words(run, campaign->is_plain_only ? NULL : plan->flags);
    return true;
}

static char *hash_parts(const char *const *parts, size_t count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%d:%s\n", parts[i] != NULL, parts[i] ? parts[i] : "");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* The key is the same for every input, so it has the commands before they are filled. */
void planner_pair(const Planner *planner, Plan *old_plan, Plan *new_plan)
{
    const Campaign *campaign = planner->campaign;
    TraceRun *old = old_plan->run;
    TraceRun *new = new_plan->run;
    g_autofree char *old_words = text_join_command(campaign->baseline_command);
    g_autofree char *new_words = text_join_command(campaign->command);
    const char *parts[] = {old_words,          new_words,       old->build.program,
                           new->build.program, new->build.type, new->build.range,
                           new->tracing};
    g_autofree char *key = hash_parts(parts, G_N_ELEMENTS(parts));
    key[PAIRING_DIGITS] = '\0';
    old->pairing = trace_run_keep(old, key);
    new->pairing = trace_run_keep(new, key);
    old->input = trace_run_keep(old, new->input);
}

char *planner_resume_key(Planner *planner, const Plan *plan)
{
    const TraceRun *run = plan->run;
    g_autofree char *core = g_strdup_printf("%d", planner->campaign->core);
    const char *parts[] = {
        run->build.type, run->build.range,   run->build.program, run->directory, run->command,
        run->tracing,    run->plain_command, run->input,         run->pairing,   core};
    char *hash = hash_parts(parts, G_N_ELEMENTS(parts));
    unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(planner->times_seen, hash)) + 1;
    char *key = g_strdup_printf("%s-%u", hash, seen);
    g_hash_table_insert(planner->times_seen, hash, GUINT_TO_POINTER(seen));
    return key;
}
