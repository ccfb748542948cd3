#include "optimize/rewrite.h"

#include "base/file.h"
#include "base/text.h"
#include "optimize/bolt_log.h"
#include "optimize/finish.h"

#include <sys/stat.h>

struct Rewriter {
    char *name;
    char *original;
    ElfFile *elf;
    Bolt bolt;
    GStringChunk *strings;
};

/* A profile as BOLT reads it. */
typedef struct {
    TrainingFormat format;
    const char *path;
} Training;

Rewriter *rewriter_new(const char *name, const char *original, const char *folder,
                       const BoltOptions *options, const Monitor *monitor, GError **error)
{
    g_autoptr(Rewriter) rewriter = g_new0(Rewriter, 1);
    rewriter->name = g_strdup(name);
    rewriter->original = g_strdup(original);
    rewriter->strings = g_string_chunk_new(1024);
    Bolt *bolt = &rewriter->bolt;
    *bolt = (Bolt){
        .options = *options,
        .monitor = monitor,
        .folder = g_strdup(folder),
        .work = g_build_filename(folder, "work", NULL),
        .log = g_string_new(NULL),
        .skipped_functions = g_ptr_array_new_with_free_func(g_free),
    };
    const ChildUser *user = options->user;
    if (mkdir(bolt->work, 0700) < 0 || (user && chown(bolt->work, user->uid, user->gid) < 0)) {
        set_error_from_errno(error, "cannot make the folder %s", bolt->work);
        return NULL;
    }
    if (!(rewriter->elf = elf_file_open(original, error)) ||
        !(bolt->program = bolt_program_find(options->program, monitor, error)))
        return NULL;
    return g_steal_pointer(&rewriter);
}

void rewriter_free(Rewriter *rewriter)
{
    Bolt *bolt = &rewriter->bolt;
    g_clear_pointer(&bolt->program, bolt_program_free);
    g_ptr_array_unref(bolt->skipped_functions);
    g_string_free(bolt->log, TRUE);
    g_free(bolt->folder);
    g_free(bolt->work);
    g_clear_pointer(&rewriter->elf, elf_file_unref);
    g_string_chunk_free(rewriter->strings);
    g_free(rewriter->name);
    g_free(rewriter->original);
    g_free(rewriter);
}

static const char *keep(Rewriter *rewriter, const char *text)
{
    return text ? g_string_chunk_insert(rewriter->strings, text) : NULL;
}

/* Whatever the umask: the folder is what keeps others out. */
static const char *put_file(Rewriter *rewriter, const char *name, GBytes *content, GError **error)
{
    g_autofree char *path = g_build_filename(rewriter->bolt.folder, name, NULL);
    size_t size;
    const void *data = g_bytes_get_data(content, &size);
    if (!file_write(path, data, size, 0600, error))
        return NULL;
    if (chmod(path, 0755) == 0)
        return keep(rewriter, path);
    set_error_from_errno(error, "cannot set the mode of %s", path);
    return NULL;
}

static const char *put_copy(Rewriter *rewriter, const char *name, const char *from, GError **error)
{
    g_autoptr(GBytes) content = file_map(from, error);
    return content ? put_file(rewriter, name, content, error) : NULL;
}

char *rewriter_instrument(Rewriter *rewriter, const char *counts_folder, bool per_process,
                          GError **error)
{
    GElf_Shdr header;
    /* BOLT's runtime needs a dynamic loader to call it at exit. */
    if (!elf_file_section_of_type(rewriter->elf, SHT_DYNAMIC, &header)) {
        set_error(error, ERROR_UNSUPPORTED,
                  "BOLT cannot instrument a static program; record %s where perf_event is "
                  "allowed, or link it dynamically",
                  rewriter->name);
        return NULL;
    }
    Bolt *bolt = &rewriter->bolt;
    if (!bolt_program_check_runtime(bolt->program, error))
        return NULL;
    g_autofree char *file = g_strdup_printf("-instrumentation-file=%s/counts", counts_folder);
    /* The runtime reads its tables from its own file, which it cannot always find by itself. */
    g_autofree char *self = g_strdup_printf("-instrumentation-binpath=%s/instrumented", bolt->work);
    char *append_pid = per_process ? "-instrumentation-file-append-pid" : NULL;
    BoltRun run = {
        .input = rewriter->original,
        .output = "instrumented",
        .flags = (char *[]){"-instrument", file, self, append_pid, NULL},
    };
    return bolt_run(bolt, &run, NULL, error);
}

/* The address table of an optimized file can be read only by the BOLT version that wrote it. */
static char *find_maker(const ElfFile *optimized)
{
    GElf_Shdr header;
    Elf_Data *note = elf_getdata(elf_file_section(optimized, ".note.bolt_info", &header), NULL);
    g_auto(GStrv) paths = bolt_program_paths();
    for (size_t i = 0; note && note->d_buf && paths[i]; i++) {
        g_autofree char *mention = g_strdup_printf("command line: %s ", paths[i]);
        if (memmem(note->d_buf, note->d_size, mention, strlen(mention)))
            return g_strdup(paths[i]);
    }
    return NULL;
}

static bool map_back(Rewriter *rewriter, const char *path, Training *training, GError **error)
{
    g_autoptr(ElfFile) optimized = elf_file_open(path, error);
    if (!optimized)
        return false;
    GElf_Shdr header;
    if (!elf_file_section(optimized, ".note.bolt_bat", &header))
        return fail(error, ERROR_UNSUPPORTED,
                    "the profile is of an optimized %s that was made without -enable-bat; roll it "
                    "back and record again",
                    rewriter->name);
    monitor_stage(rewriter->bolt.monitor,
                  "Mapping the branches of the optimized %s back to its original", rewriter->name);
    g_autofree char *maker = find_maker(optimized);
    BoltRun run = {
        .program = maker,
        .input = put_copy(rewriter, "optimized", path, error),
        .output = "mapped-back",
        .flags = (char *[]){"-aggregate-only", "-pa", "-p", (char *)training->path, NULL},
    };
    g_autofree char *output = run.input ? bolt_run(&rewriter->bolt, &run, NULL, error) : NULL;
    training->format = TRAINING_BRANCH_COUNTS;
    training->path = output ? put_copy(rewriter, "counts", output, error) : NULL;
    return training->path != NULL;
}

/* What BOLT is asked for beyond the layout. These are given up in turn when it fails. */
typedef struct {
    bool updates_debug_info;
    bool splits_functions;
} Extras;

static bool has_same_name(const char *flag, const char *other)
{
    flag += strspn(flag, "-");
    other += strspn(other, "-");
    size_t length = strcspn(flag, "=");
    return length == strcspn(other, "=") && strncmp(flag, other, length) == 0;
}

/* BOLT refuses most flags a second time, so the user's takes the place of ours. */
static void add_flag(GStrvBuilder *flags, const Rewriter *rewriter, const char *flag)
{
    for (char *const *extra = rewriter->bolt.options.extra_flags; extra && *extra; extra++) {
        if (has_same_name(flag, *extra))
            return;
    }
    g_strv_builder_add(flags, flag);
}

/* No -icf: even -icf=safe makes two functions that a library exports compare equal. */
static GStrv choose_flags(const Rewriter *rewriter, const Training *training, Extras extras)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (training->format == TRAINING_ADDRESS_PAIRS)
        g_strv_builder_add_many(flags, "-pa", "-p", training->path, NULL);
    else
        g_strv_builder_add_many(flags, "-data", training->path, NULL);
    add_flag(flags, rewriter, "-reorder-blocks=ext-tsp");
    add_flag(flags, rewriter, "-reorder-functions=cdsort");
    if (extras.splits_functions) {
        add_flag(flags, rewriter, "-split-functions");
        add_flag(flags, rewriter, "-split-all-cold");
        add_flag(flags, rewriter, "-split-eh");
    }
    if (extras.updates_debug_info)
        add_flag(flags, rewriter, "-update-debug-sections");
    add_flag(flags, rewriter, "-enable-bat");
    add_flag(flags, rewriter, "-dyno-stats");
    if (rewriter->bolt.options.extra_flags)
        g_strv_builder_addv(flags, (const char **)rewriter->bolt.options.extra_flags);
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

static bool can_update_debug_info(const Rewriter *rewriter)
{
    GElf_Shdr header;
    if (has_compressed_debug_info(rewriter->elf)) {
        monitor_warn(rewriter->bolt.monitor,
                     "the debug info of %s is compressed, which BOLT cannot update: the result "
                     "will have none; link with -gz=none to keep it",
                     rewriter->name);
        return false;
    }
    if (elf_file_section(rewriter->elf, ".debug_info", &header))
        return true;
    if (elf_file_section(rewriter->elf, ".gnu_debuglink", &header))
        monitor_warn(rewriter->bolt.monitor,
                     "the separate debug file of %s will not fit the result; optimize the file "
                     "before its debug info is split off",
                     rewriter->name);
    return false;
}

/* False when there is nothing left to give up. */
static bool lower(const Rewriter *rewriter, Extras *extras, const GError *cause)
{
    if (extras->updates_debug_info) {
        monitor_warn(rewriter->bolt.monitor,
                     "%s; trying again without debug info: the result will have none",
                     cause->message);
        extras->updates_debug_info = false;
        return true;
    }
    if (extras->splits_functions && error_is(cause, ERROR_UNSUPPORTED)) {
        monitor_warn(rewriter->bolt.monitor, "%s; trying again without splitting functions",
                     cause->message);
        extras->splits_functions = false;
        return true;
    }
    return false;
}

static char *run_until_done(Rewriter *rewriter, const Training *training, Rewrite *rewrite,
                            char **log, GError **error)
{
    /* Samples miss many blocks that do run, and splitting would banish those. */
    Extras extras = {can_update_debug_info(rewriter), training->format != TRAINING_SAMPLES};
    for (;;) {
        g_auto(GStrv) flags = choose_flags(rewriter, training, extras);
        size_t layout_start = training->format == TRAINING_ADDRESS_PAIRS ? 3 : 2;
        g_autofree char *layout_flags = text_join_command(flags + layout_start);
        rewrite->bolt_flags = keep(rewriter, layout_flags);

        g_autoptr(GError) cause = NULL;
        BoltRun run = {.input = rewriter->original, .output = "rewritten", .flags = flags};
        char *output = bolt_run(&rewriter->bolt, &run, log, &cause);
        if (output)
            return output;
        bool is_bolts = error_is(cause, ERROR_UNSUPPORTED) || error_is(cause, ERROR_LIMIT);
        if (!is_bolts || !lower(rewriter, &extras, cause)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
}

static bool finish(Rewriter *rewriter, const char *output, Rewrite *rewrite, GError **error)
{
    const char *candidate = put_copy(rewriter, "candidate", output, error);
    unlink(output);
    g_autoptr(ElfFile) file = candidate ? elf_file_open(candidate, error) : NULL;
    if (!file || !finish_check_hardening(rewriter->elf, file, error) ||
        !finish_stamp_build_id(candidate, error))
        return false;
    rewrite->candidate = candidate;
    return true;
}

static bool make_candidate(Rewriter *rewriter, const TrainingFile *file, Rewrite *rewrite,
                           GError **error)
{
    Training training = {file->format, put_file(rewriter, "profile", file->content, error)};
    if (!training.path ||
        (file->optimized && !map_back(rewriter, file->optimized, &training, error)))
        return false;
    const Monitor *monitor = rewriter->bolt.monitor;
    monitor_stage(monitor, "Rewriting %s with BOLT %s", rewriter->name, rewrite->bolt_version);
    g_autofree char *log = NULL;
    g_autofree char *output = run_until_done(rewriter, &training, rewrite, &log, error);
    if (!output)
        return false;
    g_autofree char *dyno_stats = bolt_log_dyno_stats(log);
    rewrite->dyno_stats = keep(rewriter, dyno_stats);

    unsigned profiled = bolt_log_profiled_functions(log);
    if (profiled == 0)
        return fail(error, ERROR_UNSUPPORTED,
                    "llvm-bolt matched the profile to no function that it can rewrite");
    monitor_note(monitor, "%u %s a profile", profiled,
                 profiled == 1 ? "function has" : "functions have");
    return finish(rewriter, output, rewrite, error);
}

bool rewriter_rewrite(Rewriter *rewriter, const TrainingFile *training, Rewrite *rewrite,
                      GError **error)
{
    *rewrite = (Rewrite){.bolt_version = rewriter->bolt.program->version};
    bool done = make_candidate(rewriter, training, rewrite, error);
    rewrite->log = keep(rewriter, rewriter->bolt.log->str);
    return done;
}
