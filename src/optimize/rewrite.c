#include "optimize/rewrite.h"

#include "base/text.h"
#include "optimize/bolt_log.h"
#include "optimize/bolt_run.h"
#include "optimize/finish.h"

/* What BOLT is asked for beyond the layout. These are given up in turn when it fails. */
typedef struct {
    bool updates_debug_info;
    bool splits_functions;
} Ambitions;

static bool has_same_name(const char *flag, const char *other)
{
    flag += strspn(flag, "-");
    other += strspn(other, "-");
    size_t length = strcspn(flag, "=");
    return length == strcspn(other, "=") && strncmp(flag, other, length) == 0;
}

/* BOLT refuses most flags a second time, so the user's takes the place of ours. */
static void add_flag(GStrvBuilder *flags, const Job *job, const char *flag)
{
    for (char *const *extra = job->options->bolt.extra_flags; extra && *extra; extra++) {
        if (has_same_name(flag, *extra))
            return;
    }
    g_strv_builder_add(flags, flag);
}

/* No -icf: even -icf=safe makes two functions that a library exports compare equal. */
static GStrv choose_flags(const Job *job, const Training *training, Ambitions ambitions)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (training->format == TRAINING_ADDRESS_PAIRS)
        g_strv_builder_add_many(flags, "-pa", "-p", training->path, NULL);
    else
        g_strv_builder_add_many(flags, "-data", training->path, NULL);
    add_flag(flags, job, "-reorder-blocks=ext-tsp");
    add_flag(flags, job, "-reorder-functions=cdsort");
    if (ambitions.splits_functions) {
        add_flag(flags, job, "-split-functions");
        add_flag(flags, job, "-split-all-cold");
        add_flag(flags, job, "-split-eh");
    }
    if (ambitions.updates_debug_info)
        add_flag(flags, job, "-update-debug-sections");
    add_flag(flags, job, "-enable-bat");
    add_flag(flags, job, "-dyno-stats");
    if (job->options->bolt.extra_flags)
        g_strv_builder_addv(flags, (const char **)job->options->bolt.extra_flags);
    return g_strv_builder_end(flags);
}

static bool has_compressed_debug_info(const ElfFile *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_file_handle(file), section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    }
    return elf_file_section(file, ".zdebug_info", &header) != NULL;
}

static bool can_update_debug_info(const Job *job)
{
    GElf_Shdr header;
    if (has_compressed_debug_info(job->elf)) {
        monitor_warn(job->monitor,
                     "the debug info of %s is compressed, which BOLT cannot update: the result "
                     "will have none; link with -gz=none to keep it",
                     job->name);
        return false;
    }
    if (elf_file_section(job->elf, ".debug_info", &header))
        return true;
    if (elf_file_section(job->elf, ".gnu_debuglink", &header))
        monitor_warn(job->monitor,
                     "the separate debug file of %s will not fit the result; optimize the file "
                     "before its debug info is split off",
                     job->name);
    return false;
}

/* False when there is nothing left to give up. */
static bool lower(const Job *job, Ambitions *ambitions, const GError *cause)
{
    if (ambitions->updates_debug_info) {
        monitor_warn(job->monitor, "%s; trying again without debug info: the result will have none",
                     cause->message);
        ambitions->updates_debug_info = false;
        return true;
    }
    if (ambitions->splits_functions && error_is(cause, ERROR_UNSUPPORTED)) {
        monitor_warn(job->monitor, "%s; trying again without splitting functions", cause->message);
        ambitions->splits_functions = false;
        return true;
    }
    return false;
}

static char *run_until_done(Job *job, const Training *training, char **log, GError **error)
{
    /* Samples miss many blocks that do run, and splitting would banish those. */
    Ambitions ambitions = {can_update_debug_info(job), training->format != TRAINING_SAMPLES};
    for (;;) {
        g_auto(GStrv) flags = choose_flags(job, training, ambitions);
        size_t layout_start = training->format == TRAINING_ADDRESS_PAIRS ? 3 : 2;
        g_autofree char *layout_flags = text_join_command(flags + layout_start);
        job->outcome->attempt.bolt_flags = outcome_keep(job->outcome, layout_flags);

        g_autoptr(GError) cause = NULL;
        BoltRun run = {.input = job->original, .output = "rewritten", .flags = flags};
        char *output = bolt_run(job, &run, log, &cause);
        if (output)
            return output;
        bool is_bolts = error_is(cause, ERROR_UNSUPPORTED) || error_is(cause, ERROR_LIMIT);
        if (!is_bolts || !lower(job, &ambitions, cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
}

static char *finish(Job *job, const char *output, GError **error)
{
    g_autofree char *candidate = job_copy_file(job, "candidate", output, error);
    unlink(output);
    g_autoptr(ElfFile) file = candidate ? elf_file_open(candidate, error) : NULL;
    if (!file || !finish_check_hardening(job->elf, file, error) ||
        !finish_stamp_build_id(candidate, error))
        return NULL;
    return g_steal_pointer(&candidate);
}

char *rewrite_binary(Job *job, const Training *training, GError **error)
{
    monitor_stage(job->monitor, "Rewriting %s with BOLT %s", job->name, job->bolt->version);
    g_autofree char *log = NULL;
    g_autofree char *output = run_until_done(job, training, &log, error);
    if (!output)
        return NULL;
    g_autofree char *dyno_stats = bolt_log_dyno_stats(log);
    job->outcome->attempt.dyno_stats = outcome_keep(job->outcome, dyno_stats);

    unsigned profiled = bolt_log_profiled_functions(log);
    if (profiled == 0) {
        set_error(error, ERROR_UNSUPPORTED,
                  "llvm-bolt matched the profile to no function that it can rewrite");
        return NULL;
    }
    monitor_note(job->monitor, "%u %s a profile", profiled,
                 profiled == 1 ? "function has" : "functions have");
    return finish(job, output, error);
}
