#include "views/function_index.h"

#include "base/order.h"
#include "profile/filter.h"

/* A list of numbers for each group, all in one array. It is filled in two passes. */
typedef struct {
    size_t *ends;      /* by group: in the first pass its length, and at last where it ends */
    uint32_t *latest;  /* by group: the last number plus one, so that a repeat is left out */
    uint32_t *numbers; /* NULL in the first pass */
} GroupLists;

struct FunctionIndex {
    const Grouping *grouping;
    Amount *wholes;
    GHashTable *first_by_name; /* to a GroupId plus one */
    GroupId *next_of_name;     /* by group; ID_NONE after the last */
    GroupLists locations;
    GroupLists samples;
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

static void index_names(FunctionIndex *index)
{
    for (GroupId id = index->grouping->groups->len; id-- > 0;) {
        char *name = (char *)function_of(index->grouping, id);
        index->next_of_name[id] =
            GPOINTER_TO_UINT(g_hash_table_lookup(index->first_by_name, name)) - 1;
        g_hash_table_insert(index->first_by_name, name, GUINT_TO_POINTER(id + 1));
    }
}

/* Numbers must come in order. */
static inline void add_number(GroupLists *lists, GroupId group, uint32_t number)
{
    if (lists->latest[group] == number + 1)
        return;
    lists->latest[group] = number + 1;
    if (lists->numbers)
        lists->numbers[lists->ends[group]] = number;
    lists->ends[group]++;
}

static void add_locations(GroupLists *lists, const Grouping *grouping)
{
    for (LocationId id = 0; id < grouping->profile->locations->len; id++) {
        size_t count;
        const GroupId *members = grouping_members(grouping, id, &count);
        for (size_t i = 0; i < count; i++)
            add_number(lists, members[i], id);
    }
}

static void add_samples(GroupLists *lists, const Grouping *grouping)
{
    g_autoptr(GArray) path = new_list();
    for (uint32_t i = 0; i < grouping->profile->samples->len; i++) {
        grouping_path(grouping, profile_sample(grouping->profile, i), path);
        for (size_t depth = 0; depth < path->len; depth++)
            add_number(lists, g_array_index(path, GroupId, depth), i);
    }
}

static GroupLists make_lists(const Grouping *grouping,
                             void (*add_all)(GroupLists *, const Grouping *))
{
    size_t groups = grouping->groups->len;
    g_autofree uint32_t *latest = g_new0(uint32_t, groups + 1);
    GroupLists lists = {g_new0(size_t, groups + 1), latest};
    add_all(&lists, grouping);
    size_t start = 0;
    for (GroupId id = 0; id < groups; id++) {
        size_t length = lists.ends[id];
        lists.ends[id] = start;
        start += length;
        latest[id] = 0;
    }
    lists.numbers = g_new(uint32_t, start + 1);
    add_all(&lists, grouping);
    lists.latest = NULL;
    return lists;
}

FunctionIndex *function_index_new(const Grouping *grouping)
{
    FunctionIndex *index = g_new(FunctionIndex, 1);
    *index = (FunctionIndex){
        .grouping = grouping,
        .wholes = totals_of_metrics(grouping->profile),
        .first_by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .next_of_name = g_new(GroupId, grouping->groups->len),
        .locations = make_lists(grouping, add_locations),
        .samples = make_lists(grouping, add_samples),
    };
    index_names(index);
    return index;
}

void function_index_free(FunctionIndex *index)
{
    g_free(index->locations.ends);
    g_free(index->locations.numbers);
    g_free(index->samples.ends);
    g_free(index->samples.numbers);
    g_hash_table_unref(index->first_by_name);
    g_free(index->next_of_name);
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
    GArray *groups = new_list();
    GroupId first = GPOINTER_TO_UINT(g_hash_table_lookup(index->first_by_name, name)) - 1;
    for (GroupId id = first; id != ID_NONE; id = index->next_of_name[id])
        g_array_append_val(groups, id);
    if (groups->len > 0)
        return groups;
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

/* The union of the groups' lists, in order. */
static GArray *join_lists(const GroupLists *lists, const GArray *groups)
{
    g_autoptr(GArray) all = new_list();
    for (size_t i = 0; i < groups->len; i++) {
        GroupId id = g_array_index(groups, GroupId, i);
        size_t start = id > 0 ? lists->ends[id - 1] : 0;
        g_array_append_vals(all, lists->numbers + start, lists->ends[id] - start);
    }
    if (groups->len == 1)
        return g_steal_pointer(&all);
    g_array_sort(all, compare_u32);
    GArray *distinct = new_list();
    const uint32_t *numbers = (const uint32_t *)all->data;
    for (size_t i = 0; i < all->len; i++) {
        if (i == 0 || numbers[i] != numbers[i - 1])
            g_array_append_val(distinct, numbers[i]);
    }
    return distinct;
}

static FunctionMatch *match_of_groups(const FunctionIndex *index, const GArray *groups)
{
    FunctionMatch *match = g_new(FunctionMatch, 1);
    *match = (FunctionMatch){
        .grouping = index->grouping,
        .wholes = index->wholes,
        .is_chosen = g_new0(bool, index->grouping->groups->len),
        .locations = join_lists(&index->locations, groups),
        .samples = join_lists(&index->samples, groups),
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
