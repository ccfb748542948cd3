#include "web/loaded.h"

#include "base/clock.h"
#include "profile/filter.h"
#include "store/history.h"
#include "views/report.h"

enum { CACHED_PROFILES = 8, SECONDS_A_RANGE_IS_FRESH = 30 };

static void loaded_free(void *item)
{
    Loaded *loaded = item;
    if (loaded->extra)
        loaded->free_extra(loaded->extra);
    g_clear_pointer(&loaded->groupings[0], grouping_free);
    g_clear_pointer(&loaded->groupings[1], grouping_free);
    g_clear_pointer(&loaded->diff, diff_free);
    if (loaded->owns_profile)
        profile_free(loaded->profile);
    g_free(loaded->key);
    g_free(loaded);
}

void loaded_trim_cache(Site *site)
{
    while (site->cache.length > CACHED_PROFILES)
        loaded_free(g_queue_pop_tail(&site->cache));
}

void loaded_clear_cache(Site *site)
{
    g_queue_clear_full(&site->cache, loaded_free);
}

static Loaded *find_cached(Site *site, const char *key)
{
    for (GList *link = site->cache.head; link; link = link->next) {
        Loaded *loaded = link->data;
        if (g_str_equal(loaded->key, key) &&
            (loaded->expiry == 0 || monotonic_seconds() < loaded->expiry)) {
            g_queue_unlink(&site->cache, link);
            g_queue_push_head_link(&site->cache, link);
            return loaded;
        }
    }
    return NULL;
}

static Loaded *add_cached(Site *site, const char *key, Loaded loaded)
{
    loaded.key = g_strdup(key);
    g_queue_push_head(&site->cache, g_memdup2(&loaded, sizeof loaded));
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
    };
}

static bool load_from_store(Request *request, const char *prefix, bool with_code, Loaded *loaded,
                            GError **error)
{
    g_autofree char *id_name = g_strconcat(prefix, "id", NULL);
    uint64_t id = 0;
    HistoryQuery query;
    Store *store = request_store(request, error);
    if (!store || !request_number(request, id_name, INT64_MAX, &id, error) ||
        !request_history_query(request, prefix, &query, error))
        return false;
    if (request_text(request, id_name)) {
        loaded->profile = store_load_profile(store, (int64_t)id, with_code, error);
    } else {
        loaded->profile = history_load(store, &query, with_code, &request->monitor, error);
        loaded->expiry = monotonic_seconds() + SECONDS_A_RANGE_IS_FRESH;
    }
    loaded->owns_profile = true;
    return loaded->profile != NULL;
}

static bool load(Request *request, bool is_baseline, Needs needs, bool with_lines, Loaded *loaded,
                 GError **error)
{
    const SiteOptions *options = &request->site->options;
    g_auto(Filter) filter = filter_of(request);
    if (!filter_check(&filter, error))
        return false;
    loaded->profile = is_baseline ? options->baseline : options->profile;
    if (!loaded->profile &&
        !load_from_store(request, is_baseline ? "base_" : "", needs == NEEDS_CODE, loaded, error))
        return false;
    /* Lines go into a copy, since other entries hold groupings of the site's own profile. */
    if (with_lines && !loaded->owns_profile) {
        loaded->profile = filter_apply(&(Filter){0}, loaded->profile);
        loaded->owns_profile = true;
    }
    if (loaded->owns_profile)
        symbolizer_name_profile(options->symbolizer, loaded->profile,
                                with_lines ? NAME_LINES : NAME_FUNCTIONS);
    if (!filter_is_empty(&filter)) {
        Profile *whole = loaded->profile;
        loaded->profile = filter_apply(&filter, whole);
        if (loaded->owns_profile)
            profile_free(whole);
        loaded->owns_profile = true;
    }
    return true;
}

static Loaded *get_side(Request *request, bool is_baseline, Needs needs, GError **error)
{
    static const char *const own_names[] = {"id", "since", "until", NULL};
    static const char *const shared_names[] = {"host", "service", "binary", "command",  "cgroup",
                                               "pid",  "thread",  "inline", "function", NULL};
    bool is_file = request->site->options.profile != NULL;
    bool with_lines = needs == NEEDS_LINES || request_flag(request, "inline");
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%d%d%d", is_file && is_baseline, with_lines,
                    !is_file && needs == NEEDS_CODE);
    add_to_key(key, request, is_baseline ? "base_" : "", own_names);
    add_to_key(key, request, "", shared_names);
    Loaded *cached = find_cached(request->site, key->str);
    if (cached)
        return cached;
    Loaded loaded = {0};
    if (!load(request, is_baseline, needs, with_lines, &loaded, error))
        return NULL;
    return add_cached(request->site, key->str, loaded);
}

Loaded *loaded_get(Request *request, Needs needs, GError **error)
{
    return get_side(request, false, needs, error);
}

bool loaded_is_inlined(const Request *request)
{
    return request->site->options.inlined || request_flag(request, "inline");
}

bool loaded_metric(const Request *request, const Profile *profile, MetricId *metric, GError **error)
{
    if (profile->metrics->len == 0)
        return fail(error, ERROR_NOT_FOUND, "there are no samples");
    const char *event = request_text(request, "event");
    if (event)
        return filter_find_metric(profile, event, metric, error);
    *metric = totals_default_metric(profile);
    return true;
}

static bool parse_diff_options(const Request *request, DiffOptions *options, GError **error)
{
    *options = (DiffOptions){
        .inlined = loaded_is_inlined(request),
        .of_totals = request_flag(request, "total"),
    };
    if (!report_parse_by(request_text(request, "by"), &options->by, error))
        return false;
    if (options->by == GROUP_BY_LINE || options->by == GROUP_BY_EVENT)
        return fail(error, ERROR_USAGE, "a diff is by function, binary or thread");
    if (!request->site->options.baseline && !request_text(request, "base_id") &&
        !request_text(request, "base_since") && !request_text(request, "base_until"))
        return fail(error, ERROR_USAGE,
                    "there is no baseline; give base_id, base_since or base_until");
    return diff_parse_compare(request_text(request, "compare"), &options->compare, error);
}

Loaded *loaded_get_diff(Request *request, GError **error)
{
    DiffOptions options;
    if (!parse_diff_options(request, &options, error))
        return NULL;
    Loaded *before = get_side(request, true, NEEDS_NAMES, error);
    Loaded *after = before ? get_side(request, false, NEEDS_NAMES, error) : NULL;
    MetricId metric;
    if (!after || !loaded_metric(request, after->profile, &metric, error))
        return NULL;
    g_autofree char *key =
        g_strdup_printf("diff %u %d %d %d %f %f %s %s", metric, options.by, options.of_totals,
                        options.compare, before->expiry, after->expiry, before->key, after->key);
    Loaded *cached = find_cached(request->site, key);
    if (cached)
        return cached;
    Diff *diff = diff_new(before->profile, after->profile, metric, &options, error);
    return diff ? add_cached(request->site, key, (Loaded){.diff = diff}) : NULL;
}

const Grouping *loaded_functions(Loaded *loaded, const Request *request, bool for_flame)
{
    GroupingOptions options = {
        .inlined = !for_flame || loaded_is_inlined(request),
        .merge_unnamed = for_flame,
    };
    if (!loaded->groupings[for_flame])
        loaded->groupings[for_flame] = grouping_new(loaded->profile, &options);
    return loaded->groupings[for_flame];
}
