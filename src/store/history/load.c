/* A range as a profile, or as a summary. */
#include "store/history.h"

#include "profile/recorded_time.h"
#include "store/history/code.h"
#include "store/history/slice.h"

/* Every span divides this, so all roll-ups are used. */
#define ANY_STEP NS_PER_DAY

/* The windows that a filter opens are merged up to this weight, and then summed. */
enum { MAX_OPENED_WEIGHT = 16 << 20 };

typedef struct {
    Store *store;
    const Monitor *monitor;
    const char *build_id; /* or NULL for all */
    Profile *profile;     /* the result; or, beside a summary, the windows that are not in it yet */
    bool with_branches;   /* of all builds */
    Summary *summary;
    size_t count; /* of stored profiles so far */
} Loading;

static bool is_in_build(const Profile *profile, LocationId location, const char *build_id)
{
    const Module *module = profile_module(profile, profile_location(profile, location)->module);
    return g_strcmp0(module->build_id, build_id) == 0;
}

static bool sample_is_in_build(const Profile *profile, const Sample *sample, void *build_id)
{
    size_t depth;
    const LocationId *stack = profile_stack(profile, sample->stack, &depth);
    return depth > 0 && is_in_build(profile, stack[0], build_id);
}

/* The set's index is left behind, which a merge does not read. */
static void keep_edges_of_build(const Profile *profile, GArray *edges, const char *build_id)
{
    size_t kept = 0;
    for (size_t i = 0; i < edges->len; i++) {
        Edge edge = g_array_index(edges, Edge, i);
        if (is_in_build(profile, edge.from, build_id) || is_in_build(profile, edge.to, build_id))
            g_array_index(edges, Edge, kept++) = edge;
    }
    g_array_set_size(edges, kept);
}

static const Module *find_build(const Profile *profile, const char *build_id)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (g_strcmp0(profile_module(profile, id)->build_id, build_id) == 0)
            return profile_module(profile, id);
    }
    return NULL;
}

/* One build is one module, wherever each host and container has the file. */
static void unify_build(const Profile *into, Profile *from, const char *build_id)
{
    const Module *first = find_build(into, build_id);
    first = first ? first : find_build(from, build_id);
    for (ModuleId id = 0; first && id < from->modules->len; id++) {
        Module *module = &g_array_index(from->modules, Module, id);
        if (g_strcmp0(module->build_id, build_id) == 0) {
            module->path = first->path;
            module->root = first->root;
        }
    }
}

static bool add_profile(Loading *loading, const SliceRow *row, GError **error)
{
    g_autoptr(Profile) profile = slice_row_decode(loading->store, row, error);
    if (!profile)
        return false;
    MergeOptions options = {.without_branches = !loading->with_branches};
    const char *build_id = loading->build_id;
    if (build_id) {
        options = (MergeOptions){.keep_sample = sample_is_in_build, .data = (void *)build_id};
        keep_edges_of_build(profile, profile->branches.edges, build_id);
        keep_edges_of_build(profile, profile->ranges.edges, build_id);
        unify_build(loading->profile, profile, build_id);
    }
    merge_into_history(loading->profile, profile, loading->count == 0, options);
    return true;
}

static bool sum_opened_windows(Loading *loading, GError **error)
{
    g_autoptr(Profile) opened = loading->profile;
    loading->profile = profile_new();
    g_autoptr(GBytes) packed = summary_pack(opened, true);
    return summary_add(loading->summary, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed),
                       error);
}

static bool add_to_summary(Loading *loading, SliceData what, const SliceRow *row, GError **error)
{
    Profile *profile = loading->summary->profile;
    int64_t end = MAX(profile->start_ns + profile->duration_ns, row->start_ns + row->duration_ns);
    profile->start_ns = loading->count ? MIN(profile->start_ns, row->start_ns) : row->start_ns;
    profile->duration_ns = end - profile->start_ns;
    profile->lost_samples = saturating_add(profile->lost_samples, row->lost_samples);
    if (what != SLICE_CONTENT)
        return summary_add(loading->summary, row->data, row->size, error);
    return add_profile(loading, row, error) &&
           (merged_weight(loading->profile) < MAX_OPENED_WEIGHT ||
            sum_opened_windows(loading, error));
}

static SliceData what_to_read(const Loading *loading, ProfileKind kind)
{
    if (!loading->summary)
        return SLICE_CONTENT;
    if (filter_is_empty(loading->summary->filter))
        return SLICE_SUMMARY;
    return kind == PROFILE_WINDOW ? SLICE_CONTENT : SLICE_SPLIT_SUMMARY;
}

static bool load_slice(Loading *loading, const Slice *slice, GError **error)
{
    g_auto(SliceReader) reader = {loading->store, slice, what_to_read(loading, slice->kind)};
    for (const SliceRow *row; (row = slice_reader_next(&reader, loading->monitor));) {
        if (!(loading->summary ? add_to_summary(loading, reader.what, row, error)
                               : add_profile(loading, row, error)))
            return false;
        loading->count++;
    }
    return slice_reader_finish(&reader, error);
}

/* In one snapshot, so that what is rolled up meanwhile is seen once. */
static bool load_range(Loading *loading, const HistoryQuery *query, GError **error)
{
    g_autoptr(Transaction) snapshot = db_begin_read(loading->store->db, error);
    g_autoptr(GArray) slices =
        snapshot ? slices_covering(loading->store, query, ANY_STEP, loading->monitor, error) : NULL;
    for (size_t i = 0; slices && i < slices->len; i++) {
        Slice *slice = &g_array_index(slices, Slice, i);
        slice->build_id = loading->build_id;
        if (!load_slice(loading, slice, error))
            return false;
    }
    return slices != NULL;
}

Profile *history_load(Store *store, const HistoryQuery *query, bool with_code,
                      const Monitor *monitor, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    Loading loading = {.store = store, .monitor = monitor, .profile = profile};
    g_autoptr(Transaction) snapshot = db_begin_read(store->db, error);
    int64_t recorded_ns = snapshot ? slices_recorded_ns(store, query, error) : -1;
    if (recorded_ns < 0 || !load_range(&loading, query, error) ||
        (with_code && !code_attach(store, profile, error)))
        return NULL;
    profile_set_timed(profile, true);
    profile_set_recorded_ns(profile, recorded_ns);
    return g_steal_pointer(&profile);
}

Profile *history_load_branches(Store *store, const HistoryQuery *query, const Monitor *monitor,
                               GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    Loading loading = {
        .store = store, .monitor = monitor, .profile = profile, .with_branches = true};
    return load_range(&loading, query, error) ? g_steal_pointer(&profile) : NULL;
}

Profile *history_load_build(Store *store, const HistoryQuery *query, const char *build_id,
                            const Monitor *monitor, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    Loading loading = {
        .store = store, .monitor = monitor, .build_id = build_id, .profile = profile};
    return load_range(&loading, query, error) ? g_steal_pointer(&profile) : NULL;
}

Summary *history_summarize(Store *store, const HistoryQuery *query, GroupBy by,
                           const Filter *filter, const Monitor *monitor, GError **error)
{
    g_autoptr(Summary) summary = summary_new(by, filter);
    Loading loading = {
        .store = store, .monitor = monitor, .profile = profile_new(), .summary = summary};
    bool is_whole = load_range(&loading, query, error) && sum_opened_windows(&loading, error);
    profile_free(loading.profile);
    if (!is_whole)
        return NULL;
    summary_finish(summary);
    return g_steal_pointer(&summary);
}
