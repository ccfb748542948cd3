#include "measure/trace/campaign.h"

#include "base/clock.h"
#include "base/text.h"
#include "measure/trace/inputs.h"
#include "measure/trace/program.h"
#include "store/experiments.h"

enum { PAIRING_DIGITS = 16 };

typedef struct {
    const Campaign *campaign;
    Store *store;
    const Monitor *monitor;
    GArray *wanted; /* the placeholders that each input fills */
    GArray *inputs;
    GHashTable *programs;    /* by name */
    GPtrArray *stored;       /* of StoredRun; NULL unless the campaign resumes */
    GHashTable *stored_keys; /* to StoredRun */
    GHashTable *times_seen;  /* by what a run does: a file may list an input twice */
    GPtrArray *runs;
    size_t made;
    double started;
} Progress;

static void progress_clear(Progress *progress)
{
    g_array_unref(progress->wanted);
    g_clear_pointer(&progress->inputs, g_array_unref);
    g_hash_table_unref(progress->programs);
    g_clear_pointer(&progress->stored, g_ptr_array_unref);
    g_hash_table_unref(progress->stored_keys);
    g_hash_table_unref(progress->times_seen);
    g_clear_pointer(&progress->runs, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_clear)

static bool read_inputs(Progress *progress, GError **error)
{
    const Campaign *campaign = progress->campaign;
    if (!campaign->inputs_path) {
        g_autoptr(GArray) none = parameters_new();
        progress->inputs = input_rows_new();
        return input_rows_add(progress->inputs, 0, none, error);
    }
    GArray *wanted = progress->wanted;
    placeholders_find(campaign->command, wanted);
    placeholders_find(campaign->plain_command, wanted);
    placeholders_find(campaign->baseline_command, wanted);
    for (size_t i = wanted->len; i-- > 0;) {
        if (parameters_get(campaign->parameters, g_array_index(wanted, Parameter, i).name))
            g_array_remove_index(wanted, i);
    }
    if (wanted->len == 0)
        return fail(error, ERROR_USAGE,
                    "the command uses nothing from %s; write {NAME} where the value of the column "
                    "NAME goes",
                    campaign->inputs_path);
    InputsOptions options = {campaign->inputs_path, wanted, campaign->has_literal_inputs,
                             progress->monitor};
    progress->inputs = inputs_read(&options, error);
    return progress->inputs != NULL;
}

static bool find_stored_runs(Progress *progress, GError **error)
{
    const Campaign *campaign = progress->campaign;
    if (!progress->store || !campaign->inputs_path || campaign->repeats_stored_runs)
        return true;
    progress->stored = store_list_runs(progress->store, campaign->experiment, error);
    for (size_t i = 0; progress->stored && i < progress->stored->len; i++) {
        StoredRun *run = progress->stored->pdata[i];
        if (run->resume_key)
            g_hash_table_insert(progress->stored_keys, (void *)run->resume_key, run);
    }
    return progress->stored != NULL;
}

static const TracedProgram *find_program(Progress *progress, const char *name, GError **error)
{
    const Campaign *campaign = progress->campaign;
    if (!name) {
        set_error(error, ERROR_USAGE, "the command is empty");
        return NULL;
    }
    TracedProgram *program = g_hash_table_lookup(progress->programs, name);
    if (program || !(program = traced_program_find(name, campaign->directory, error)))
        return program;
    g_hash_table_insert(progress->programs, g_strdup(name), program);
    if (campaign->selection && program->is_instrumented && !campaign->is_plain_only)
        monitor_warn(progress->monitor,
                     "%s calls the tracer from every function, whatever the selection; use a "
                     "build without -pg or -finstrument-functions",
                     name);
    return program;
}

/* The values that the command is given; without any, its arguments. */
static char *describe_input(const Progress *progress, const GArray *parameters, char **command)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < parameters->len; i++) {
        const Parameter *parameter = &g_array_index(parameters, Parameter, i);
        if (progress->wanted->len > 0 && !parameters_get(progress->wanted, parameter->name) &&
            !parameters_get(progress->campaign->parameters, parameter->name))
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
    run->build.type = run->is_baseline ? "baseline" : trace_run_keep(run, campaign->build_type);
    run->build.range = run->is_baseline ? NULL : trace_run_keep(run, campaign->build_range);
    run->build.program = trace_run_keep(run, program->hash);
    run->directory = trace_run_keep(run, directory);
    run->selection = trace_run_keep(run, campaign->selection);
}

static char *hash_parts(const char *const *parts, size_t count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%d:%s\n", parts[i] != NULL, parts[i] ? parts[i] : "");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

/* Equal for a run and its repetition by the same command line, unless the program was rebuilt. */
static char *resume_key(Progress *progress, const TraceRun *run)
{
    g_autofree char *core = g_strdup_printf("%d", progress->campaign->core);
    const char *parts[] = {
        run->build.type, run->build.range,   run->build.program, run->directory, run->command,
        run->tracing,    run->plain_command, run->input,         run->pairing,   core};
    char *hash = hash_parts(parts, G_N_ELEMENTS(parts));
    unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(progress->times_seen, hash)) + 1;
    char *key = g_strdup_printf("%s-%u", hash, seen);
    g_hash_table_insert(progress->times_seen, hash, GUINT_TO_POINTER(seen));
    return key;
}

static void report_run(Progress *progress, const TraceRun *run)
{
    size_t done = progress->runs->len;
    size_t count = (size_t)progress->inputs->len * progress->campaign->rounds *
                   (progress->campaign->baseline_command ? 2 : 1);
    double each = (monotonic_seconds() - progress->started) / (double)++progress->made;
    if (run->failure)
        monitor_warn(progress->monitor, "run %zu of %zu (%s) failed: %s", done, count,
                     *run->input ? run->input : run->command, run->failure);
    /* The bar is only for a terminal; a log gets a line for each tenth. */
    if (progress->campaign->inputs_path && done * 10 / count != (done - 1) * 10 / count)
        monitor_stage(progress->monitor, "%zu of %zu runs", done, count);
    monitor_progress(progress->monitor, (double)done / (double)count,
                     "%zu of %zu runs, about %.0f s left", done, count,
                     each * (double)(count - done));
}

static bool execute_or_recall(Progress *progress, const Execution *execution, TraceRun **run,
                              GError **error)
{
    g_autofree char *key = resume_key(progress, *run);
    const StoredRun *stored = g_hash_table_lookup(progress->stored_keys, key);
    if (stored) {
        TraceRun *earlier = trace_run_from_json(stored->json, error);
        if (earlier)
            g_ptr_array_add(progress->runs, earlier);
        return earlier != NULL;
    }
    if (progress->made == 0 && progress->runs->len > 0)
        monitor_note(progress->monitor, "Resuming after %u stored runs.", progress->runs->len);
    if (!trace_execute(execution, progress->monitor, *run, error))
        return false;
    g_autofree char *json = progress->store ? trace_run_to_json(*run) : NULL;
    if (json && !store_add_run(progress->store, progress->campaign->experiment,
                               progress->stored ? key : NULL, json, error))
        return false;
    g_ptr_array_add(progress->runs, *run);
    report_run(progress, g_steal_pointer(run));
    return true;
}

/* One run, ready to be made. */
typedef struct {
    TraceRun *run;
    GStrv command;
    GStrv plain;
    GStrv flags;
} Plan;

static void plan_clear(Plan *plan)
{
    g_clear_pointer(&plan->run, trace_run_free);
    g_strfreev(plan->command);
    g_strfreev(plan->plain);
    g_strfreev(plan->flags);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

typedef struct {
    size_t input;
    unsigned round;
} Turn;

static bool make_plan(Progress *progress, Turn turn, bool is_baseline, Plan *plan, GError **error)
{
    const Campaign *campaign = progress->campaign;
    TraceRun *run = plan->run = trace_run_new();
    parameters_set_all(run->parameters,
                       g_array_index(progress->inputs, InputRow, turn.input).parameters);
    parameters_set_all(run->parameters, campaign->parameters);
    char *const *words = is_baseline ? campaign->baseline_command : campaign->command;
    if (!(plan->command = placeholders_fill(words, run->parameters, error)) ||
        !(plan->plain =
              placeholders_fill(campaign->plain_command ?: words, run->parameters, error)))
        return false;
    const TracedProgram *program = find_program(progress, plan->command[0], error);
    if (!program)
        return false;
    if (!plan->plain[0])
        return fail(error, ERROR_USAGE, "the plain command is empty");
    plan->flags = traced_program_flags(program, campaign->uftrace_flags);
    g_autofree char *input = describe_input(progress, run->parameters, plan->command);
    run->is_baseline = is_baseline;
    label_run(campaign, program, run);
    run->round = turn.round;
    run->input = trace_run_keep(run, input);
    run->command = keep_words(run, plan->command);
    run->plain_command = keep_words(run, campaign->is_traced_only ? NULL : plan->plain);
    run->tracing = keep_words(run, campaign->is_plain_only ? NULL : plan->flags);
    return true;
}

static bool carry_out(Progress *progress, Turn turn, Plan *plan, GError **error)
{
    const Campaign *campaign = progress->campaign;
    Execution execution = {
        .plain = campaign->is_traced_only ? NULL : plan->plain,
        .traced = campaign->is_plain_only ? NULL : plan->command,
        .uftrace_flags = plan->flags,
        .is_traced_first = (turn.round + turn.input) % 2 == 0,
        .directory = campaign->directory,
        .time_limit = campaign->time_limit,
        .core = campaign->core,
        .failure_pattern = campaign->failure_pattern,
        .output_fd = campaign->output_fd,
    };
    return execute_or_recall(progress, &execution, &plan->run, error);
}

/* The key is the same for every input, so it has the commands before they are filled. */
static void mark_pair(const Campaign *campaign, TraceRun *old, TraceRun *new)
{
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

static bool take_turn(Progress *progress, Turn turn, GError **error)
{
    g_auto(Plan) new = {0};
    if (!make_plan(progress, turn, false, &new, error))
        return false;
    if (!progress->campaign->baseline_command)
        return carry_out(progress, turn, &new, error);
    g_auto(Plan) old = {0};
    if (!make_plan(progress, turn, true, &old, error))
        return false;
    mark_pair(progress->campaign, old.run, new.run);
    /* Out of step with the order of plain and traced, so that all four orders occur alike. */
    bool is_old_first = (turn.round + turn.input) / 2 % 2 == 0;
    return carry_out(progress, turn, is_old_first ? &old : &new, error) &&
           carry_out(progress, turn, is_old_first ? &new : &old, error);
}

GPtrArray *campaign_run(const Campaign *campaign, Store *store, const Monitor *monitor,
                        GError **error)
{
    g_autofree char *uftrace = g_find_program_in_path("uftrace");
    if (!uftrace && !campaign->is_plain_only) {
        set_error(error, ERROR_NOT_FOUND,
                  "uftrace is not on PATH; install it, or give --plain-only");
        return NULL;
    }
    g_auto(Progress) progress = {
        .campaign = campaign,
        .store = store,
        .monitor = monitor,
        .wanted = parameters_new(),
        .programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)traced_program_free),
        .stored_keys = g_hash_table_new(g_str_hash, g_str_equal),
        .times_seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .runs = g_ptr_array_new_with_free_func((GDestroyNotify)trace_run_free),
        .started = monotonic_seconds(),
    };
    if (!read_inputs(&progress, error) || !find_stored_runs(&progress, error))
        return NULL;
    for (unsigned round = 1; round <= campaign->rounds; round++) {
        for (size_t index = 0; index < progress.inputs->len; index++) {
            if (!take_turn(&progress, (Turn){index, round}, error))
                return NULL;
        }
    }
    if (progress.made == 0)
        monitor_note(monitor, "All %u runs were stored already; --again repeats them.",
                     progress.runs->len);
    return g_steal_pointer(&progress.runs);
}
