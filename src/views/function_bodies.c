#include "views/function_bodies.h"

typedef struct {
    const FunctionMatch *match;
    GArray *bodies;
    IdTable by_code;     /* a holder and its code, to an index into `bodies` */
    IdTable by_location; /* likewise */
} BodyFinder;

static void body_clear(void *item)
{
    FunctionBody *body = item;
    g_array_unref(body->locations);
    g_ptr_array_unref(body->samples);
}

size_t function_frame_index(const FunctionMatch *match, LocationId location)
{
    size_t count;
    const GroupId *members = grouping_members(match->grouping, location, &count);
    size_t index = count - 1;
    while (index > 0 && !match->is_chosen[members[index]])
        index--;
    return index;
}

static GroupId holder_of(const Grouping *grouping, LocationId location)
{
    size_t count;
    const GroupId *members = grouping_members(grouping, location, &count);
    return members[count - 1];
}

static void add_location(BodyFinder *finder, LocationId location, uint32_t code)
{
    const Grouping *grouping = finder->match->grouping;
    GroupId holder = holder_of(grouping, location);
    uint32_t index = id_table_intern(&finder->by_code, holder, code, finder->bodies->len);
    if (index == finder->bodies->len) {
        size_t count;
        const GroupId *members = grouping_members(grouping, location, &count);
        GroupId chosen = members[function_frame_index(finder->match, location)];
        FunctionBody body = {
            .holder = grouping_group(grouping, holder),
            .inlined = chosen == holder ? NULL : grouping_group(grouping, chosen),
            .code = code,
            .locations = g_array_new(FALSE, FALSE, sizeof(LocationId)),
            .samples = g_ptr_array_new(),
        };
        g_array_append_val(finder->bodies, body);
    }
    g_array_append_val(g_array_index(finder->bodies, FunctionBody, index).locations, location);
    id_table_intern(&finder->by_location, location, 0, index);
}

/* LNT knows of a function's events that it has no instruction for. They count with its code. */
static void add_locations(BodyFinder *finder, Profile *profile, Symbolizer *symbolizer)
{
    const FunctionMatch *match = finder->match;
    g_auto(IdTable) named_code = {0};
    g_autoptr(GArray) without_code = g_array_new(FALSE, FALSE, sizeof(LocationId));
    for (size_t i = 0; i < match->locations->len; i++) {
        LocationId location = g_array_index(match->locations, LocationId, i);
        const FunctionCode *code = symbolizer_function_code(symbolizer, profile, location);
        if (!code) {
            g_array_append_val(without_code, location);
            continue;
        }
        uint32_t number = code - (const FunctionCode *)profile->code->data;
        GroupId holder = holder_of(match->grouping, location);
        if (grouping_group(match->grouping, holder)->kind == MODULE_NAMED)
            id_table_intern(&named_code, holder, 0, number);
        add_location(finder, location, number);
    }
    for (size_t i = 0; i < without_code->len; i++) {
        LocationId location = g_array_index(without_code, LocationId, i);
        add_location(finder, location,
                     id_table_find(&named_code, holder_of(match->grouping, location), 0));
    }
}

static void add_sample(BodyFinder *finder, const Sample *sample)
{
    double share = (double)sample->value / (double)finder->match->wholes[sample->metric].value;
    size_t depth;
    const LocationId *stack =
        profile_stack(finder->match->grouping->profile, sample->stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        uint32_t index = id_table_find(&finder->by_location, stack[i], 0);
        if (index == ID_NONE)
            continue;
        FunctionBody *body = &g_array_index(finder->bodies, FunctionBody, index);
        if (body->samples->len > 0 && body->samples->pdata[body->samples->len - 1] == sample)
            continue;
        g_ptr_array_add(body->samples, (void *)sample);
        body->self_share += i == 0 ? share : 0;
        body->total_share += share;
    }
}

static int hottest_first(const void *left_body, const void *right_body)
{
    const FunctionBody *left = left_body;
    const FunctionBody *right = right_body;
    if (left->self_share != right->self_share)
        return left->self_share < right->self_share ? 1 : -1;
    return (left->total_share < right->total_share) - (left->total_share > right->total_share);
}

GArray *function_bodies(Profile *profile, const FunctionMatch *match, Symbolizer *symbolizer)
{
    BodyFinder finder = {match, g_array_new(FALSE, FALSE, sizeof(FunctionBody))};
    g_array_set_clear_func(finder.bodies, body_clear);
    add_locations(&finder, profile, symbolizer);
    const uint32_t *samples = (const uint32_t *)match->samples->data;
    for (size_t i = 0; i < match->samples->len; i++) {
        if (i % PROFILE_BATCH == 0)
            grouping_prefetch(match->grouping, samples + i,
                              MIN(PROFILE_BATCH, match->samples->len - i));
        const Sample *sample = profile_sample(profile, samples[i]);
        if (sample->value > 0)
            add_sample(&finder, sample);
    }
    id_table_clear(&finder.by_code);
    id_table_clear(&finder.by_location);

    GArray *bodies = finder.bodies;
    g_array_sort(bodies, hottest_first);
    while (bodies->len > 1 &&
           g_array_index(bodies, FunctionBody, bodies->len - 1).samples->len == 0)
        g_array_remove_index(bodies, bodies->len - 1);
    return bodies;
}
