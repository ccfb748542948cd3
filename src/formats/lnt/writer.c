/* `export --to lnt`: any profile as version 2. */
#include "formats/format.h"
#include "formats/lnt/lnt.h"
#include "formats/lnt/reader.h"
#include "formats/lnt/sampled.h"
#include "profile/merge.h"
#include "profile/totals.h"

typedef struct {
    const Export *export;
    Profile *profile; /* a copy, to which code can be added */
    LntProfile *lnt;
    GPtrArray *pieces; /* of SampledCode, with hits at locations until they are listed */
} Exporter;

static GArray *totals_of(const Profile *profile, LntProfile *lnt)
{
    g_autofree Amount *amounts = totals_of_metrics(profile);
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(LntCounter));
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        LntCounter total = {lnt_intern_clean(lnt, profile_metric(profile, id)->name),
                            lnt_integer(amounts[id].value)};
        g_array_append_val(totals, total);
    }
    return totals;
}

/* One piece for each name in each module. Code without a name counts only in the totals. */
static void gather_pieces(Exporter *exporter)
{
    const Profile *profile = exporter->profile;
    g_auto(IdTable) index = {0};
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        size_t depth;
        size_t count = 0;
        const LocationId *stack = profile_stack(profile, sample->stack, &depth);
        const Frame *frames = depth > 0 ? profile_frames(profile, stack[0], &count) : NULL;
        const char *name = count > 0 ? frames[count - 1].function : NULL;
        if (!name || sample->value == 0 || g_str_equal(name, UNKNOWN_NAME))
            continue;
        GPtrArray *pieces = exporter->pieces;
        ModuleId module = profile_location(profile, stack[0])->module;
        uint32_t piece = id_table_intern(&index, (uintptr_t)name, module, pieces->len);
        if (piece == pieces->len)
            g_ptr_array_add(pieces, sampled_code_new(lnt_intern_clean(exporter->lnt, name)));
        Hit hit = {stack[0], sample->metric, sample->value};
        g_array_append_val(((SampledCode *)pieces->pdata[piece])->hits, hit);
    }
}

static SampledCode *listed_piece(Exporter *exporter, const char *name, const FunctionCode *code)
{
    SampledCode *piece = sampled_code_new(name);
    ListingOptions options = {.symbolizer = exporter->export->symbolizer,
                              .module = profile_module(exporter->profile, code->module),
                              .monitor = exporter->export->monitor};
    g_autoptr(GError) error = NULL;
    g_autoptr(Listing) listing = listing_new(code, &options, &error);
    if (listing)
        sampled_code_add_listing(piece, exporter->lnt, listing);
    else
        monitor_warn(options.monitor, "%s has no instructions: %s", name, error->message);
    return piece;
}

/* Moves the hits whose code is at hand to new pieces: one for each function of this name. */
static void list_code(Exporter *exporter, SampledCode *unlisted, Symbolizer *symbolizer)
{
    g_auto(IdTable) index = {0};
    GPtrArray *pieces = exporter->pieces;
    size_t kept = 0;
    for (size_t i = 0; i < unlisted->hits->len; i++) {
        Hit hit = g_array_index(unlisted->hits, Hit, i);
        LocationId location = hit.address;
        const FunctionCode *code =
            symbolizer_function_code(symbolizer, exporter->profile, location);
        if (!code) {
            g_array_index(unlisted->hits, Hit, kept++) = hit;
            continue;
        }
        hit.address =
            profile_location(exporter->profile, location)->offset - code->offset + code->address;
        uint32_t piece = id_table_intern(&index, code->offset, 0, pieces->len);
        if (piece == pieces->len)
            g_ptr_array_add(pieces, listed_piece(exporter, unlisted->name, code));
        g_array_append_val(((SampledCode *)pieces->pdata[piece])->hits, hit);
    }
    g_array_set_size(unlisted->hits, kept);
}

static LntProfile *convert(const Export *export)
{
    g_autoptr(Profile) copy = profile_new();
    profile_merge(copy, export->profile, &(MergeOptions){.without_branches = true});
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)sampled_code_free);
    Exporter exporter = {export, copy, lnt_profile_new(1), pieces};
    g_autoptr(GArray) totals = totals_of(copy, exporter.lnt);
    gather_pieces(&exporter);
    for (size_t i = 0, count = pieces->len; i < count && export->symbolizer; i++) {
        if (sampled_code_is_hot(pieces->pdata[i], totals))
            list_code(&exporter, pieces->pdata[i], export->symbolizer);
    }
    lnt_add_sampled(exporter.lnt, totals, pieces);
    return exporter.lnt;
}

/* The LNT profile that this one was read from, unless it has been filtered or merged since. */
static LntProfile *original_of(const Profile *profile)
{
    GBytes *stored = profile_part(profile, LNT_PART);
    g_autoptr(LntProfile) lnt = stored ? lnt_read(stored, NULL) : NULL;
    g_autoptr(Profile) whole = lnt ? lnt_to_profile(lnt, NULL) : NULL;
    if (!whole || whole->metrics->len != profile->metrics->len)
        return NULL;
    g_autofree Amount *before = totals_of_metrics(whole);
    g_autofree Amount *now = totals_of_metrics(profile);
    for (MetricId id = 0; id < whole->metrics->len; id++) {
        if (before[id].value != now[id].value)
            return NULL;
    }
    return g_steal_pointer(&lnt);
}

static GBytes *write_lnt(const Export *export, GError **error)
{
    g_autoptr(LntProfile) lnt = original_of(export->profile);
    if (!lnt)
        lnt = convert(export);
    return lnt_serialise(lnt, 2, export->monitor, error);
}

static const Writer lnt_writer = {.name = "lnt", .is_binary = true, .write = write_lnt};
REGISTER_WRITER(lnt_writer);
