#include "formats/lnt/import.h"

#include "base/file.h"
#include "base/order.h"
#include "formats/lnt/binary.h"
#include "formats/lnt/tally.h"

/* A mapping is examined if it has more than this share of some total, in LNT's precision. */
#define MAPPING_CUT_OFF 0.01

typedef struct {
    LntProfile *profile;
    const LntImportOptions *options;
    const Monitor *monitor;
} Import;

static bool is_examined(const TalliedMapping *mapping, const GArray *totals)
{
    if (!mapping->hits)
        return false;
    g_autofree uint64_t *sums = g_new0(uint64_t, totals->len);
    for (size_t i = 0; i < mapping->hits->len; i++) {
        const Hit *hit = &g_array_index(mapping->hits, Hit, i);
        sums[hit->counter] = saturating_add(sums[hit->counter], hit->value);
    }
    for (size_t i = 0; i < totals->len; i++) {
        float total = (float)lnt_counter(totals, i)->number.magnitude;
        if (sums[i] > 0 && (float)sums[i] / total > MAPPING_CUT_OFF)
            return true;
    }
    return false;
}

/* The examined mappings, with the hits of all that are of one binary moved to the first. */
static GPtrArray *examined_binaries(const Tally *tally)
{
    GPtrArray *binaries = g_ptr_array_new();
    for (size_t i = 0; i < tally->mappings->len; i++) {
        TalliedMapping *mapping = &g_array_index(tally->mappings, TalliedMapping, i);
        if (!is_examined(mapping, tally->totals))
            continue;
        TalliedMapping *first = NULL;
        for (size_t j = 0; j < binaries->len && !first; j++) {
            TalliedMapping *other = binaries->pdata[j];
            if (g_str_equal(other->path, mapping->path) &&
                g_strcmp0(other->build_id, mapping->build_id) == 0)
                first = other;
        }
        if (first)
            g_array_append_vals(first->hits, mapping->hits->data, mapping->hits->len);
        else
            g_ptr_array_add(binaries, mapping);
    }
    return binaries;
}

/* Each hit goes to the first symbol that holds it, so aliases do not count it twice. */
static bool add_hot_symbols(const Import *import, const LntBinary *binary, GArray *hits,
                            const GArray *totals, GPtrArray *pieces, GError **error)
{
    for (size_t i = 0; i < hits->len; i++)
        g_array_index(hits, Hit, i).address =
            lnt_binary_address(binary, g_array_index(hits, Hit, i).address);
    sort_by_address(hits);
    for (size_t i = 0, next = 0; i < binary->symbols->len; i++) {
        const TextSymbol *symbol = &g_array_index(binary->symbols, TextSymbol, i);
        while (next < hits->len && g_array_index(hits, Hit, next).address < symbol->address)
            next++;
        size_t first = next;
        while (next < hits->len &&
               g_array_index(hits, Hit, next).address - symbol->address < symbol->size)
            next++;
        if (next == first)
            continue;
        g_autoptr(SampledCode) code = sampled_code_new(NULL);
        g_array_append_vals(code->hits, &g_array_index(hits, Hit, first), next - first);
        if (!sampled_code_is_hot(code, totals))
            continue;
        if (!lnt_binary_describe(binary, symbol, import->profile, code, error))
            return false;
        g_ptr_array_add(pieces, g_steal_pointer(&code));
    }
    return true;
}

/* As in LNT, a binary that cannot be read only costs its functions. */
static void add_binary(const Import *import, const TalliedMapping *mapping, const Tally *tally,
                       GPtrArray *pieces)
{
    const char *root = import->options->binary_root;
    g_autofree char *path = g_strconcat(root ? root : "", mapping->path, NULL);
    bool is_no_file = mapping->path[0] == '[' || g_str_has_prefix(mapping->path, "//anon");
    if (is_no_file && !g_file_test(path, G_FILE_TEST_EXISTS))
        return;
    g_autoptr(GError) error = NULL;
    /* The user's own root or objdump may well lead to another machine's files. */
    bool is_vouched_for = mapping->build_id || (root && *root) || import->options->objdump;
    g_autoptr(LntBinary) binary = NULL;
    if (is_vouched_for || !g_file_test(path, G_FILE_TEST_EXISTS) ||
        recorded_run_allows(&tally->run, path, &error))
        binary = lnt_binary_open(path, mapping->build_id, import->options->objdump, import->monitor,
                                 &error);
    if (binary && binary->symbols->len == 0)
        set_error(&error, ERROR_NOT_FOUND, "no function symbols were found in %s", path);
    else if (binary)
        add_hot_symbols(import, binary, mapping->hits, tally->totals, pieces, &error);
    if (error)
        monitor_warn(import->monitor, "%s; its functions are left out", error->message);
}

static const char *repeated_counter(const LntProfile *profile, const GArray *totals)
{
    for (size_t i = 0; i < totals->len; i++) {
        const LntCounter *total = lnt_counter(totals, i);
        for (size_t j = 0; j < profile->counters->len && total->number.magnitude > 0; j++) {
            if (lnt_counter(profile->counters, j)->name == total->name)
                return total->name;
        }
    }
    return NULL;
}

static bool import_recording(const Import *import, const Source *source, GError **error)
{
    g_autoptr(Tally) tally = tally_new(source, import->profile, error);
    if (!tally)
        return false;
    const char *repeated = repeated_counter(import->profile, tally->totals);
    if (repeated)
        return fail(error, ERROR_FAILED, "it records %s again", repeated);
    g_autoptr(GPtrArray) binaries = examined_binaries(tally);
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)sampled_code_free);
    for (size_t i = 0; i < binaries->len; i++)
        add_binary(import, binaries->pdata[i], tally, pieces);
    lnt_add_sampled(import->profile, tally->totals, pieces);
    return true;
}

static GPtrArray *list_siblings(const char *path)
{
    GPtrArray *siblings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *stem = g_path_get_basename(path);
    g_autoptr(GDir) directory = g_dir_open(folder, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        if (g_str_has_prefix(name, stem) && !g_str_equal(name, stem))
            g_ptr_array_add(siblings, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(siblings, compare_strings);
    return siblings;
}

static void import_sibling(const Import *import, const char *path)
{
    g_autoptr(GBytes) bytes = file_map(path, NULL);
    Source source = {path, path, bytes, .monitor = import->monitor};
    if (!bytes || !perf_file_recognises(&source))
        return;
    g_autoptr(GError) error = NULL;
    if (import_recording(import, &source, &error))
        monitor_note(import->monitor, "merged %s", path);
    else
        monitor_warn(import->monitor, "%s is left out: %s", path, error->message);
}

LntProfile *lnt_import(const Source *source, const LntImportOptions *options, GError **error)
{
    g_autoptr(LntProfile) profile = lnt_profile_new(1);
    Import import = {profile, options, source->monitor};
    if (!import_recording(&import, source, error))
        return NULL;
    g_autoptr(GPtrArray) siblings = source->path ? list_siblings(source->path) : g_ptr_array_new();
    for (size_t i = 0; i < siblings->len; i++) {
        /* perf renames the last run's file to this. */
        if (!g_str_has_suffix(siblings->pdata[i], ".old"))
            import_sibling(&import, siblings->pdata[i]);
    }
    return g_steal_pointer(&profile);
}
