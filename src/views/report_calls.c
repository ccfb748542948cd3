#include "views/report_calls.h"

static unsigned hash_function(const void *key)
{
    return g_str_hash(((const CallFigures *)key)->name);
}

static gboolean is_same_function(const void *left_key, const void *right_key)
{
    const CallFigures *left = left_key;
    const CallFigures *right = right_key;
    return g_str_equal(left->name, right->name) && g_strcmp0(left->binary, right->binary) == 0;
}

CallFigures *report_match_calls(const Grouping *grouping, GArray *rows)
{
    CallFigures *by_group = g_new0(CallFigures, grouping->groups->len + 1);
    g_autoptr(GArray) functions = profile_calls(grouping->profile);
    if (!functions || grouping->options.by != GROUP_BY_FUNCTION)
        return by_group;
    g_autoptr(GHashTable) by_name = g_hash_table_new(hash_function, is_same_function);
    for (size_t i = 0; i < functions->len; i++) {
        CallFigures *function = &g_array_index(functions, CallFigures, i);
        CallFigures *same = g_hash_table_lookup(by_name, function);
        if (same)
            call_figures_add(same, function);
        else
            g_hash_table_add(by_name, function);
    }
    for (size_t i = 0; i < rows->len; i++) {
        Total *row = &g_array_index(rows, Total, i);
        const Group *group = grouping_group(grouping, row->group);
        const CallFigures *figures =
            g_hash_table_lookup(by_name, &(CallFigures){group->binary, group->name});
        if (figures && figures->calls == row->self.count && figures->self == row->self.value) {
            by_group[row->group] = *figures;
            row->total.value = figures->total;
        }
    }
    return by_group;
}
