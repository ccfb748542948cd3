#include "web/profile_cache.h"

#include "base/clock.h"
#include "profile/id_filter.h"
#include "store/history.h"
#include "views/moved_binaries.h"
#include "views/report.h"

enum { CACHED_PROFILES = 8, SECONDS_A_RANGE_IS_FRESH = 30 };

/* A further need: the filters "pid" and "thread" are left for later. */
enum { NEEDS_ALL_THREADS = NEEDS_CODE << 1 };

static void cached_profile_free(void *item)
{
    CachedProfile *cached = item;
    if (cached->extra)
        cached->free_extra(cached->extra);
    for (size_t i = 0; i < G_N_ELEMENTS(cached->indexes); i++) {
        g_clear_pointer(&cached->indexes[i], function_index_free);
        g_clear_pointer(&cached->groupings[i], grouping_free);
    }
    g_clear_pointer(&cached->flame_grouping, grouping_free);
    g_clear_pointer(&cached->warnings, g_ptr_array_unref);
    g_clear_pointer(&cached->diff, diff_free);
    if (cached->owns_profile)
        profile_free(cached->profile);
    g_free(cached->key);
    g_free(cached);
}

void profile_cache_trim(Site *site)
{
    while (site->cache.length > CACHED_PROFILES)
        cached_profile_free(g_queue_pop_tail(&site->cache));
}

void profile_cache_clear(Site *site)
{
    g_queue_clear_full(&site->cache, cached_profile_free);
}

static CachedProfile *find_cached(Site *site, const char *key)
{
    for (GList *link = site->cache.head; link; link = link->next) {
        CachedProfile *cached = link->data;
        if (g_str_equal(cached->key, key) &&
            (cached->expiry == 0 || monotonic_seconds() < cached->expiry)) {
            g_queue_unlink(&site->cache, link);
            g_queue_push_head_link(&site->cache, link);
            return cached;
        }
    }
    return NULL;
}

static CachedProfile *add_cached(Site *site, const char *key, CachedProfile cached)
{
    cached.key = g_strdup(key);
    g_queue_push_head(&site->cache, g_memdup2(&cached, sizeof cached));
    return site->cache.head->data;
}

static void add_to_key(GString *key, const Request *request, const char *prefix,
                       const char *const *names)
{
    for (; *names; names++) {
        g_autofree char *name = g_strconcat(prefix, *names, NULL);
        const char *value = request_text(request, name);
        g_string_append_printf(key, "%zu:%s", value ? strlen(value) : 0, value ? value : "");
    }
}

static GStrv one_or_none(const Request *request, const char *name)
{
    char *list[] = {(char *)request_text(request, name), NULL};
    return list[0] ? g_strdupv(list) : NULL;
}

static Filter filter_of(const Request *request)
{
    return (Filter){
        .binaries = one_or_none(request, "binary"),
        .commands = one_or_none(request, "command"),
        .pids = one_or_none(request, "pid"),
        .threads = one_or_none(request, "thread"),
        .cgroups = one_or_none(request, "cgroup"),
        .functions = one_or_none(request, "function"),
        .time = g_strdup(request_text(request, "time")),
        .without_idle = request_flag(request, "no_idle"),
    };
}

static bool load_from_store(Request *request, const char *prefix, bool with_code,
                            CachedProfile *cached, GError **error)
{
    g_autofree char *id_name = g_strconcat(prefix, "id", NULL);
    uint64_t id = 0;
    HistoryQuery query;
    Store *store = request_store(request, error);
    if (!store || !request_number(request, id_name, INT64_MAX, &id, error) ||
        !request_history_query(request, prefix, &query, error))
        return false;
    if (request_text(request, id_name)) {
        cached->profile = store_load_profile(store, (int64_t)id, with_code, error);
    } else if (request_text(request, "pid")) {
        return fail(error, ERROR_USAGE, "the history keeps no pids; filter by command or cgroup");
    } else {
        cached->profile = history_load(store, &query, with_code, &request->monitor, error);
        cached->expiry = monotonic_seconds() + SECONDS_A_RANGE_IS_FRESH;
    }
    cached->owns_profile = true;
    if (cached->profile)
        moved_binaries_offer(&request->site->sources, cached->profile,
                             request->site->options.symbolizer);
    return cached->profile != NULL;
}

static bool load(Request *request, bool is_baseline, unsigned needs, CachedProfile *cached,
                 GError **error)
{
    const SiteOptions *options = &request->site->options;
    bool with_lines = needs & NEEDS_LINES;
    g_auto(Filter) filter = filter_of(request);
    if (!filter_check(&filter, error))
        return false;
    if (needs & NEEDS_ALL_THREADS) {
        g_clear_pointer(&filter.pids, g_strfreev);
        g_clear_pointer(&filter.threads, g_strfreev);
    }
    cached->profile = is_baseline ? options->baseline : options->profile;
    if (!cached->profile &&
        !load_from_store(request, is_baseline ? "base_" : "", needs & NEEDS_CODE, cached, error))
        return false;
    /* Lines go into a copy, since other entries hold groupings of the site's own profile. */
    if (with_lines && !cached->owns_profile) {
        cached->profile = filter_apply(&(Filter){0}, cached->profile);
        cached->owns_profile = true;
    }
    if (cached->owns_profile)
        symbolizer_name_profile(options->symbolizer, cached->profile,
                                with_lines ? NAME_LINES : NAME_FUNCTIONS);
    if (!filter_is_empty(&filter)) {
        Profile *whole = cached->profile;
        cached->profile =
            filter_check_profile(&filter, whole, error) ? filter_apply(&filter, whole) : NULL;
        if (cached->owns_profile)
            profile_free(whole);
        cached->owns_profile = true;
    }
    return cached->profile != NULL;
}

/* Also keeps the warnings that the store and the symbolizer give meanwhile. */
static bool load_with_warnings(Request *request, bool is_baseline, unsigned needs,
                               CachedProfile *cached, GError **error)
{
    WarningLog *site_log = request->site->options.warnings;
    size_t first = site_log ? warning_log_count(site_log) : 0;
    g_autoptr(WarningLog) own_log = warning_log_new(&request->monitor);
    if (!load(request, is_baseline, needs, cached, error))
        return false;
    cached->warnings = g_ptr_array_new_with_free_func(g_free);
    warning_log_copy(own_log, 0, cached->warnings);
    if (site_log)
        warning_log_copy(site_log, first, cached->warnings);
    return true;
}

static CachedProfile *get_side(Request *request, bool is_baseline, unsigned needs, GError **error)
{
    static const char *const own_names[] = {"id", "since", "until", NULL};
    static const char *const shared_names[] = {"host", "service", "binary", "command",  "cgroup",
                                               "pid",  "thread",  "inline", "function", "zone",
                                               "time", "no_idle", NULL};
    bool is_file = request->site->options.profile != NULL;
    if (request_flag(request, "inline"))
        needs |= NEEDS_LINES;
    if (is_file)
        needs &= ~NEEDS_CODE;
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%d%u:", is_file && is_baseline, needs);
    add_to_key(key, request, is_baseline ? "base_" : "", own_names);
    add_to_key(key, request, "", shared_names);
    CachedProfile *cached = find_cached(request->site, key->str);
    if (cached)
        return cached;
    CachedProfile fresh = {0};
    if (!load_with_warnings(request, is_baseline, needs, &fresh, error))
        return NULL;
    return add_cached(request->site, key->str, fresh);
}

CachedProfile *request_profile(Request *request, unsigned needs, GError **error)
{
    return get_side(request, false, needs, error);
}

bool request_has_baseline(const Request *request)
{
    return request->site->options.baseline || request_text(request, "base_id") ||
           request_text(request, "base_since") || request_text(request, "base_until");
}

/* `profile` is taken over. */
static CachedProfile *add_filtered_side(Request *request, const char *key,
                                        const CachedProfile *whole, Profile *profile,
                                        WarningLog *log)
{
    GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < whole->warnings->len; i++)
        warning_list_add(warnings, whole->warnings->pdata[i]);
    warning_log_copy(log, 0, warnings);
    CachedProfile side = {
        .expiry = whole->expiry, .profile = profile, .owns_profile = true, .warnings = warnings};
    return add_cached(request->site, key, side);
}

/* Each run has its own numbers for processes and threads, so these filters need both sides. */
static bool filter_pair_by_ids(Request *request, const Filter *filter, CachedPair *pair,
                               GError **error)
{
    g_autofree char *before_key = g_strconcat("before ", pair->before->key, pair->after->key, NULL);
    g_autofree char *after_key = g_strconcat("after ", pair->before->key, pair->after->key, NULL);
    CachedPair known = {find_cached(request->site, before_key),
                        find_cached(request->site, after_key)};
    if (known.before && known.after) {
        *pair = known;
        return true;
    }
    g_autoptr(Profile) before = filter_apply(&(Filter){0}, pair->before->profile);
    g_autoptr(Profile) after = filter_apply(&(Filter){0}, pair->after->profile);
    g_autoptr(WarningLog) log = warning_log_new(&request->monitor);
    if (!id_filter_apply_to_pair(filter, &before, &after, &request->monitor, error))
        return false;
    pair->before =
        add_filtered_side(request, before_key, pair->before, g_steal_pointer(&before), log);
    pair->after = add_filtered_side(request, after_key, pair->after, g_steal_pointer(&after), log);
    return true;
}

bool request_pair(Request *request, CachedPair *pair, GError **error)
{
    if (!request_has_baseline(request))
        return fail(error, ERROR_USAGE,
                    "there is no baseline; give base_id, base_since or base_until");
    g_auto(Filter) filter = filter_of(request);
    bool is_history = !request->site->options.profile && !request_text(request, "id") &&
                      !request_text(request, "base_id");
    bool uses_ids = id_filter_is_used(&filter) && !is_history;
    unsigned needs = uses_ids ? NEEDS_ALL_THREADS : NEEDS_NAMES;
    pair->before = get_side(request, true, needs, error);
    pair->after = pair->before ? get_side(request, false, needs, error) : NULL;
    return pair->after && (!uses_ids || filter_pair_by_ids(request, &filter, pair, error));
}

bool request_is_inlined(const Request *request)
{
    return request->site->options.inlined || request_flag(request, "inline");
}

bool request_metric(const Request *request, const Profile *profile, MetricId *metric,
                    GError **error)
{
    if (profile->metrics->len == 0)
        return fail(error, ERROR_NOT_FOUND, "there are no samples");
    const char *event = request_text(request, "event");
    if (event)
        return filter_find_metric(profile, event, metric, error);
    *metric = totals_default_metric(profile);
    return true;
}

GArray *comparable_metrics(const Profile *before, const Profile *after)
{
    GArray *metrics = g_array_new(FALSE, FALSE, sizeof(MetricId));
    g_autofree Amount *wholes = totals_of_metrics(after);
    for (MetricId id = 0; id < after->metrics->len; id++) {
        MetricId match;
        if (wholes[id].value > 0 && joint_match_metric(before, after, id, &match, NULL))
            g_array_append_val(metrics, id);
    }
    return metrics;
}

/* Unless one is named, the first event that both sides have. */
static bool choose_diff_metric(const Request *request, const Profile *before, const Profile *after,
                               MetricId *metric, GError **error)
{
    g_autoptr(GArray) metrics =
        request_text(request, "event") ? NULL : comparable_metrics(before, after);
    if (!metrics || metrics->len == 0)
        return request_metric(request, after, metric, error);
    *metric = g_array_index(metrics, MetricId, 0);
    return true;
}

static bool parse_diff_options(const Request *request, DiffOptions *options, GError **error)
{
    *options = (DiffOptions){
        .inlined = request_is_inlined(request),
        .of_totals = request_flag(request, "total"),
    };
    if (!report_parse_by(request_text(request, "by"), &options->by, error))
        return false;
    if (options->by == GROUP_BY_LINE || options->by == GROUP_BY_EVENT)
        return fail(error, ERROR_USAGE, "a diff is by function, binary or thread");
    return diff_parse_compare(request_text(request, "compare"), &options->compare, error);
}

CachedProfile *request_diff(Request *request, GError **error)
{
    DiffOptions options;
    CachedPair pair;
    if (!parse_diff_options(request, &options, error) || !request_pair(request, &pair, error))
        return NULL;
    const CachedProfile *before = pair.before;
    const CachedProfile *after = pair.after;
    MetricId metric;
    if (!choose_diff_metric(request, before->profile, after->profile, &metric, error))
        return NULL;
    g_autofree char *key =
        g_strdup_printf("diff %u %d %d %d %f %f %s %s", metric, options.by, options.of_totals,
                        options.compare, before->expiry, after->expiry, before->key, after->key);
    CachedProfile *cached = find_cached(request->site, key);
    if (cached)
        return cached;
    Diff *diff = diff_new(before->profile, after->profile, metric, &options, error);
    return diff ? add_cached(request->site, key, (CachedProfile){.diff = diff}) : NULL;
}

const Grouping *cached_flame_grouping(CachedProfile *cached, const Request *request)
{
    GroupingOptions options = {.inlined = request_is_inlined(request), .merge_unnamed = true};
    if (!cached->flame_grouping)
        cached->flame_grouping = grouping_new(cached->profile, &options);
    return cached->flame_grouping;
}

const FunctionIndex *cached_function_index(CachedProfile *cached, bool inlined)
{
    if (!cached->indexes[inlined]) {
        cached->groupings[inlined] =
            grouping_new(cached->profile, &(GroupingOptions){.inlined = inlined});
        cached->indexes[inlined] = function_index_new(cached->groupings[inlined]);
    }
    return cached->indexes[inlined];
}
