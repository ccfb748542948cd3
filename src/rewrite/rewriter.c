#include "rewrite/rewriter.h"

#include "rewrite/bolt/arrange.h"
#include "rewrite/bolt/flags.h"
#include "rewrite/bolt/whole_file.h"
#include "rewrite/candidate.h"
#include "rewrite/code/references.h"
#include "rewrite/eligibility.h"
#include "rewrite/instrument.h"
#include "rewrite/shares.h"

#include <inttypes.h>

struct Rewriter {
    char *name;
    ElfFile *elf;
    Bolt bolt;
    ElfImage *image; /* this and the program are read when they are first needed */
    Program *program;
    GPtrArray *counted; /* the bodies of the instrumented copy */
    bool was_counted;   /* the profile is from that copy */
    GStringChunk *strings;
};

Rewriter *rewriter_new(const char *name, const char *original, const char *folder,
                       const BoltOptions *options, const Monitor *monitor, GError **error)
{
    g_autoptr(Rewriter) rewriter = g_new0(Rewriter, 1);
    rewriter->name = g_strdup(name);
    rewriter->strings = g_string_chunk_new(1024);
    if (!bolt_init(&rewriter->bolt, folder, options, monitor, error) ||
        !(rewriter->elf = elf_file_open(original, error)))
        return NULL;
    return g_steal_pointer(&rewriter);
}

void rewriter_free(Rewriter *rewriter)
{
    bolt_clear(&rewriter->bolt);
    g_clear_pointer(&rewriter->counted, g_ptr_array_unref);
    g_clear_pointer(&rewriter->program, program_free);
    g_clear_pointer(&rewriter->image, image_close);
    g_clear_pointer(&rewriter->elf, elf_file_unref);
    g_string_chunk_free(rewriter->strings);
    g_free(rewriter->name);
    g_free(rewriter);
}

const char *rewriter_why_unchecked(const BoltOptions *options)
{
    if (HOST_MACHINE != EM_X86_64)
        return "only x86-64 code can be checked";
    if (bolt_find_changing_flag(options->extra_flags))
        return "--bolt-flags has a flag that changes instructions";
    return NULL;
}

static const char *keep(Rewriter *rewriter, const char *text)
{
    return text ? g_string_chunk_insert(rewriter->strings, text) : NULL;
}

static bool read_program(Rewriter *rewriter, GError **error)
{
    if (!rewriter->image)
        rewriter->image = image_open(elf_file_path(rewriter->elf), error);
    if (rewriter->image && !rewriter->program)
        rewriter->program = program_read(rewriter->image, error);
    return rewriter->program != NULL;
}

char *rewriter_instrument(Rewriter *rewriter, const char *counts_folder, GError **error)
{
    if (HOST_MACHINE != EM_X86_64)
        return whole_file_instrument(&rewriter->bolt, rewriter->elf, counts_folder, error);
    if (!read_program(rewriter, error))
        return NULL;
    g_clear_pointer(&rewriter->counted, g_ptr_array_unref);
    rewriter->counted = bodies_read(rewriter->program, NULL);
    g_autofree char *path = g_build_filename(counts_folder, "counters", NULL);
    g_autoptr(GBytes) file =
        instrument_make(rewriter->program, rewriter->counted, path, rewriter->bolt.monitor, error);
    return file ? bolt_put_file(&rewriter->bolt, "instrumented", file, error) : NULL;
}

CodeProfile *rewriter_read_counts(Rewriter *rewriter, const char *counts_folder, GError **error)
{
    if (!rewriter->counted)
        return whole_file_read_counts(rewriter->elf, counts_folder, error);
    g_autofree char *path = g_build_filename(counts_folder, "counters", NULL);
    CodeProfile *profile = instrument_read(rewriter->counted, path, error);
    rewriter->was_counted = profile && profile->branches->len > 0;
    return profile;
}

static CodeProfile *map_to_original(Rewriter *rewriter, const CodeProfile *profile,
                                    const ElfFile *optimized, GError **error)
{
    monitor_stage(rewriter->bolt.monitor,
                  "Mapping the profile of the optimized %s back to its original", rewriter->name);
    return whole_file_map_back(&rewriter->bolt, rewriter->elf, optimized, profile, error);
}

static bool rewrite_unchecked(Rewriter *rewriter, const CodeProfile *profile, Rewrite *rewrite,
                              GError **error)
{
    if (!eligibility_has_relocations(rewriter->elf))
        return fail(error, ERROR_UNSUPPORTED,
                    "with %s BOLT must rewrite the whole file, which takes symbols and relocations "
                    "that %s lacks; leave the flag out",
                    bolt_find_changing_flag(rewriter->bolt.options.extra_flags), rewriter->name);
    g_autofree char *path = whole_file_rewrite(&rewriter->bolt, rewriter->elf, profile, error);
    rewrite->candidate = keep(rewriter, path);
    return path != NULL;
}

static void describe_shares(Rewriter *rewriter, const GArray *shares, Rewrite *rewrite)
{
    g_autoptr(GArray) by_size = rewriter->was_counted ? shares_of_code(rewriter->program) : NULL;
    g_autofree char *lines = shares_describe(rewriter->program, by_size ? by_size : shares);
    g_autofree char *text = g_strconcat(
        by_size ? "Instrumenting does not see time. By size, had all code been hot:\n" : "", lines,
        NULL);
    rewrite->moved = keep(rewriter, text);
}

static bool explain_nothing_moves(Rewriter *rewriter, const GArray *shares, GError **error)
{
    if (shares->len < 2)
        return fail(error, ERROR_UNSUPPORTED, "the profile has nothing in the code of %s",
                    rewriter->name);
    return fail(error, ERROR_UNSUPPORTED, "no hot function of %s can move; the main reason: %s",
                rewriter->name, obstacle_reason(g_array_index(shares, Share, 1).obstacle));
}

static void summarize(Rewriter *rewriter, const Share *moved, const CheckReport *report,
                      Rewrite *rewrite)
{
    /* Only functions that can move have counters, so those say nothing of the rest's time. */
    g_autofree char *share =
        rewriter->was_counted
            ? g_strdup("")
            : g_strdup_printf(", with %.1f%% of the file's time", 100 * moved->share);
    g_autofree char *summary = g_strdup_printf(
        "%zu %s moved%s; %" PRIu64 " instructions checked", moved->functions,
        moved->functions == 1 ? "function" : "functions", share, report->instructions);
    rewrite->moved_summary = keep(rewriter, summary);
    monitor_note(rewriter->bolt.monitor, "%s", summary);
    if (image_section(rewriter->image, ".gnu_debuglink"))
        monitor_note(
            rewriter->bolt.monitor,
            "the separate debug file of %s does not fit the result, which will not refer to it",
            rewriter->name);
}

static bool rewrite_checked(Rewriter *rewriter, const CodeProfile *profile, Rewrite *rewrite,
                            GError **error)
{
    const Program *program = rewriter->program;
    g_auto(Heat) heat = heat_measure(program, profile);
    g_autoptr(GPtrArray) bodies = bodies_read(program, heat.is_hot);
    if (bodies_count(bodies) == 0) {
        g_autoptr(GArray) shares = shares_of_time(program, bodies, &heat);
        describe_shares(rewriter, shares, rewrite);
        return explain_nothing_moves(rewriter, shares, error);
    }
    counts_apply(program, profile, bodies);
    Bolt *bolt = &rewriter->bolt;
    g_autoptr(GArray) layout =
        bolt_arrange(bolt, program, bodies, profile->branches->len > 0, error);
    g_auto(CheckReport) report = {0};
    g_autoptr(GBytes) file =
        layout ? candidate_make(program, bodies, layout, heat.is_hot, &report, bolt->monitor, error)
               : NULL;
    g_autofree char *path = file ? bolt_put_file(bolt, "candidate", file, error) : NULL;
    if (!path)
        return false;
    rewrite->candidate = keep(rewriter, path);
    rewrite->checked = true;
    g_autoptr(GArray) shares = shares_of_time(program, bodies, &heat);
    describe_shares(rewriter, shares, rewrite);
    summarize(rewriter, &g_array_index(shares, Share, 0), &report, rewrite);
    return true;
}

static bool rewrite_original(Rewriter *rewriter, const CodeProfile *profile, Rewrite *rewrite,
                             GError **error)
{
    monitor_stage(rewriter->bolt.monitor, "Rewriting %s with BOLT %s", rewriter->name,
                  rewrite->bolt_version);
    if (rewrite->unchecked_reason)
        return rewrite_unchecked(rewriter, profile, rewrite, error);
    return read_program(rewriter, error) && rewrite_checked(rewriter, profile, rewrite, error);
}

bool rewriter_rewrite(Rewriter *rewriter, const CodeProfile *profile, const ElfFile *optimized,
                      Rewrite *rewrite, GError **error)
{
    Bolt *bolt = &rewriter->bolt;
    *rewrite = (Rewrite){
        .bolt_version = bolt->program->version,
        .unchecked_reason = rewriter_why_unchecked(&bolt->options),
    };
    g_clear_pointer(&rewriter->counted, g_ptr_array_unref);
    g_autoptr(CodeProfile) mapped =
        optimized ? map_to_original(rewriter, profile, optimized, error) : NULL;
    bool is_done =
        (!optimized || mapped) && rewrite_original(rewriter, mapped ?: profile, rewrite, error);
    rewrite->bolt_flags = keep(rewriter, bolt->flags);
    rewrite->dyno_stats = keep(rewriter, bolt->dyno_stats);
    rewrite->log = bolt->log->len > 0 ? keep(rewriter, bolt->log->str) : NULL;
    return is_done;
}
