#include "views/lookup.h"

#include "profile/filter.h"

static const char *function_of(const Grouping *grouping, GroupId id)
{
    const Group *group = grouping_group(grouping, id);
    return group->frame.function ? group->frame.function : group->name;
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

static bool is_same_name(const char *name, const char *function)
{
    return g_str_equal(name, function);
}

bool *lookup_function(const Grouping *grouping, const char *name, GError **error)
{
    bool (*const tests[])(const char *, const char *) = {is_same_name, filter_matches_function};
    g_autofree bool *is_chosen = g_new0(bool, grouping->groups->len + 1);
    for (size_t test = 0; test < G_N_ELEMENTS(tests); test++) {
        bool is_found = false;
        for (GroupId id = 0; id < grouping->groups->len; id++) {
            is_chosen[id] = tests[test](name, function_of(grouping, id));
            is_found |= is_chosen[id];
        }
        if (is_found)
            return g_steal_pointer(&is_chosen);
    }
    explain_missing(grouping, name, error);
    return NULL;
}
