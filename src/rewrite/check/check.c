#include "rewrite/check/check.h"

#include "rewrite/check/copies.h"
#include "rewrite/check/edges.h"
#include "rewrite/check/frames.h"
#include "rewrite/check/headers.h"
#include "rewrite/check/patches.h"
#include "rewrite/check/references.h"
#include "rewrite/check/tables.h"
#include "rewrite/elf/names.h"

static bool read_origin(const ElfImage *original, const ElfImage *rewritten, Origin *origin,
                        GError **error)
{
    if (original->header.e_machine != EM_X86_64)
        return fail(error, ERROR_UNSUPPORTED, "only x86-64 code can be checked");
    if (image_section(rewritten, ".note.bolt_info"))
        return fail(error, ERROR_UNSUPPORTED,
                    "the rewritten file is BOLT's own output, which cannot be checked; optimize "
                    "the original again");
    if (!origin_read(rewritten, origin, error)) {
        g_prefix_error(error, "the rewritten file cannot be checked: ");
        return false;
    }
    g_autofree char *identity = origin_identity_of(original);
    return g_str_equal(identity, origin->identity) ||
           fail(error, ERROR_UNSUPPORTED,
                "the rewritten file was made from another build (%s, not %s)", origin->identity,
                identity);
}

static void apply_rules(Checker *checker, const Origin *origin)
{
    /* The other rules rely on these two. */
    if (!check_headers(checker) || !check_frames(checker))
        return;
    check_patches(checker);
    check_copies(checker, origin);
    check_tables(checker);
    check_other_bytes(checker);
    check_edges(checker);
    check_references(checker);
}

static void name_faults(const ElfImage *original, GArray *faults)
{
    g_autoptr(GHashTable) names = faults->len > 0 ? names_read(original) : NULL;
    for (size_t i = 0; i < faults->len; i++) {
        CheckFault *fault = &g_array_index(faults, CheckFault, i);
        fault->name = fault->function ? names_get(names, fault->function) : NULL;
    }
}

bool check_images(const ElfImage *original, const ElfImage *rewritten, CheckReport *report,
                  GError **error)
{
    g_auto(Origin) origin = {0};
    if (!read_origin(original, rewritten, &origin, error))
        return false;
    *report = check_report_new();
    g_autoptr(Checker) checker = checker_new(original, rewritten, report, error);
    if (!checker)
        return false;
    apply_rules(checker, &origin);
    name_faults(original, report->faults);
    return true;
}

bool check_files(const char *original, const char *rewritten, CheckReport *report, GError **error)
{
    g_autoptr(ElfImage) before = image_open(original, error);
    g_autoptr(ElfImage) after = before ? image_open(rewritten, error) : NULL;
    return after && check_images(before, after, report, error);
}
