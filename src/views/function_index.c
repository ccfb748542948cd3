#include "views/function_index.h"

#include "profile/filter.h"

struct FunctionIndex {
    const Grouping *grouping;
    Amount *wholes;
    GHashTable *groups_by_name; /* to an array of GroupId */
    GArray **locations;         /* by group: an array of LocationId, or NULL */
    GArray **samples;           /* likewise, of indexes */
};

static const char *function_of(const Grouping *grouping, GroupId id)
{
    const Group *group = grouping_group(grouping, id);
    return group->frame.function ? group->frame.function : group->name;
}

static GArray *new_list(void)
{
    return g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

/* Numbers arrive in order, so a repeat is always of the last. */
static void add_once(GArray **list, uint32_t number)
{
    if (!*list)
        *list = new_list();
    if ((*list)->len == 0 || g_array_index(*list, uint32_t, (*list)->len - 1) != number)
        g_array_append_val(*list, number);
}

static void index_names(FunctionIndex *index)
{
    for (GroupId id = 0; id < index->grouping->groups->len; id++) {
        const char *name = function_of(index->grouping, id);
        GArray *groups = g_hash_table_lookup(index->groups_by_name, name);
        if (!groups) {
            groups = new_list();
            g_hash_table_insert(index->groups_by_name, (char *)name, groups);
        }
        g_array_append_val(groups, id);
    }
}

static void index_locations(FunctionIndex *index)
{
    for (LocationId id = 0; id < index->grouping->profile->locations->len; id++) {
        size_t count;
        const GroupId *members = grouping_members(index->grouping, id, &count);
        for (size_t i = 0; i < count; i++)
            add_once(&index->locations[members[i]], id);
    }
}

static void index_samples(FunctionIndex *index)
{
    const Profile *profile = index->grouping->profile;
    g_autoptr(GArray) path = new_list();
    for (uint32_t i = 0; i < profile->samples->len; i++) {
        grouping_path(index->grouping, profile_sample(profile, i), path);
        for (size_t depth = 0; depth < path->len; depth++)
            add_once(&index->samples[g_array_index(path, GroupId, depth)], i);
    }
}

FunctionIndex *function_index_new(const Grouping *grouping)
{
    FunctionIndex *index = g_new(FunctionIndex, 1);
    *index = (FunctionIndex){
        .grouping = grouping,
        .wholes = totals_of_metrics(grouping->profile),
        .groups_by_name =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref),
        .locations = g_new0(GArray *, grouping->groups->len),
        .samples = g_new0(GArray *, grouping->groups->len),
    };
    index_names(index);
    index_locations(index);
    index_samples(index);
    return index;
}

void function_index_free(FunctionIndex *index)
{
    for (GroupId id = 0; id < index->grouping->groups->len; id++) {
        g_clear_pointer(&index->locations[id], g_array_unref);
        g_clear_pointer(&index->samples[id], g_array_unref);
    }
    g_free(index->locations);
    g_free(index->samples);
    g_hash_table_unref(index->groups_by_name);
    g_free(index->wholes);
    g_free(index);
}

static void explain_missing(const Grouping *grouping, const char *name, GError **error)
{
    enum { MOST_SUGGESTIONS = 5 };
    const char *alike[MOST_SUGGESTIONS + 1] = {0};
    size_t count = 0;
    for (GroupId id = 0; id < grouping->groups->len && count < MOST_SUGGESTIONS; id++) {
        const char *function = function_of(grouping, id);
        if (strcasestr(function, name) && !g_strv_contains(alike, function))
            alike[count++] = function;
    }
    g_autofree char *list = g_strjoinv("\n", (char **)alike);
    set_error(error, ERROR_NOT_FOUND, "the profile has no function '%s'; %s%s", name,
              count ? "these are alike:\n" : "'perfsmith report' lists those that it has", list);
}

static GArray *groups_named(const FunctionIndex *index, const char *name)
{
    GArray *exact = g_hash_table_lookup(index->groups_by_name, name);
    if (exact)
        return g_array_ref(exact);
    GArray *groups = new_list();
    for (GroupId id = 0; id < index->grouping->groups->len; id++) {
        if (filter_matches_function(name, function_of(index->grouping, id)))
            g_array_append_val(groups, id);
    }
    return groups;
}

static GArray *groups_in(const Grouping *grouping, GArray *groups, const char *binary)
{
    if (!binary)
        return g_array_ref(groups);
    g_autoptr(GArray) exact = new_list();
    g_autoptr(GArray) alike = new_list();
    for (size_t i = 0; i < groups->len; i++) {
        GroupId id = g_array_index(groups, GroupId, i);
        const char *path = grouping_group(grouping, id)->binary;
        if (g_strcmp0(path, binary) == 0)
            g_array_append_val(exact, id);
        else if (path && filter_matches_binary(binary, &(Module){.path = path}))
            g_array_append_val(alike, id);
    }
    return g_array_ref(exact->len > 0 ? exact : alike);
}

static int ascending(const void *left, const void *right)
{
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    return (first > second) - (first < second);
}

/* The union of the groups' lists, in order. */
static GArray *join_lists(GArray *const *lists, const GArray *groups)
{
    g_autoptr(GArray) all = new_list();
    for (size_t i = 0; i < groups->len; i++) {
        const GArray *list = lists[g_array_index(groups, GroupId, i)];
        if (list)
            g_array_append_vals(all, list->data, list->len);
    }
    if (groups->len == 1)
        return g_steal_pointer(&all);
    g_array_sort(all, ascending);
    GArray *distinct = new_list();
    for (size_t i = 0; i < all->len; i++)
        add_once(&distinct, g_array_index(all, uint32_t, i));
    return distinct;
}

static FunctionMatch *match_of_groups(const FunctionIndex *index, const GArray *groups)
{
    FunctionMatch *match = g_new(FunctionMatch, 1);
    *match = (FunctionMatch){
        .grouping = index->grouping,
        .wholes = index->wholes,
        .is_chosen = g_new0(bool, index->grouping->groups->len),
        .locations = join_lists(index->locations, groups),
        .samples = join_lists(index->samples, groups),
    };
    g_auto(IdTable) binaries = {0};
    for (size_t i = 0; i < groups->len; i++) {
        GroupId id = g_array_index(groups, GroupId, i);
        match->is_chosen[id] = true;
        id_table_intern(&binaries, (uintptr_t)grouping_group(index->grouping, id)->binary, 0, 0);
    }
    match->binary_count = binaries.count;
    return match;
}

FunctionMatch *function_index_find(const FunctionIndex *index, const char *name, const char *binary,
                                   GError **error)
{
    g_autoptr(GArray) named = groups_named(index, name);
    if (named->len == 0) {
        explain_missing(index->grouping, name, error);
        return NULL;
    }
    g_autoptr(GArray) groups = groups_in(index->grouping, named, binary);
    if (groups->len == 0) {
        set_error(error, ERROR_NOT_FOUND, "the profile has no function '%s' in %s", name, binary);
        return NULL;
    }
    return match_of_groups(index, groups);
}

void function_match_free(FunctionMatch *match)
{
    g_free(match->is_chosen);
    g_array_unref(match->locations);
    g_array_unref(match->samples);
    g_free(match);
}
