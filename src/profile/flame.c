/*
 * The samples are partitioned level by level, as in a radix sort, and only where a frame is wide
 * enough to draw. So the cost follows what is shown, and the whole tree is never built.
 */
#include "profile/flame.h"

/* A sample, and how far along its stack the walk has come. */
typedef struct {
    const LocationId *location;
    uint32_t locations_left;
    uint32_t members_done; /* of the current location */
    GroupId group;         /* that the last step gave; ID_NONE past the end */
    bool is_baseline;
    uint64_t value;
} Walker;

/* The walkers of one frame. */
typedef struct {
    uint32_t first;
    uint32_t count;
} Span;

typedef struct {
    uint64_t value;
    uint64_t baseline;
    uint32_t count;
    uint32_t next; /* where its next walker goes; ID_NONE if it is not drawn */
} Bucket;

typedef struct {
    const Grouping *grouping;
    const FlameOptions *options;
    Walker *walkers;
    Walker *spare;
    Bucket *buckets; /* by group; zero between frames */
    GArray *touched; /* of GroupId: the buckets in use */
    GArray *frames;
    GArray *spans; /* beside `frames` */
    uint64_t min_value;
} Builder;

static inline GroupId step(const Grouping *grouping, bool bottom_up, Walker *walker)
{
    if (walker->locations_left == 0)
        return ID_NONE;
    size_t count;
    const GroupId *members = grouping_members(grouping, *walker->location, &count);
    GroupId group = members[bottom_up ? walker->members_done : count - 1 - walker->members_done];
    if (++walker->members_done == count) {
        walker->members_done = 0;
        if (--walker->locations_left > 0)
            walker->location += bottom_up ? 1 : -1;
    }
    return group;
}

static void add_root(Builder *builder)
{
    const Profile *profile = builder->grouping->profile;
    const FlameOptions *options = builder->options;
    FlameFrame root = {.group = ID_NONE, .parent = ID_NONE};
    Span span = {0};
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        bool is_baseline = sample->metric == options->baseline;
        if (sample->metric != options->metric && !is_baseline)
            continue;
        size_t depth;
        const LocationId *stack = profile_stack(profile, sample->stack, &depth);
        builder->walkers[span.count++] = (Walker){
            .location = options->bottom_up || depth == 0 ? stack : stack + depth - 1,
            .locations_left = depth,
            .is_baseline = is_baseline,
            .value = sample->value,
        };
        uint64_t *sum = is_baseline ? &root.baseline : &root.value;
        *sum = saturating_add(*sum, sample->value);
    }
    g_array_append_val(builder->frames, root);
    g_array_append_val(builder->spans, span);
}

static void fill_buckets(Builder *builder, FlameFrame *frame, Span span)
{
    for (Walker *walker = builder->walkers + span.first;
         walker < builder->walkers + span.first + span.count; walker++) {
        walker->group = step(builder->grouping, builder->options->bottom_up, walker);
        if (walker->group == ID_NONE) {
            frame->self = saturating_add(frame->self, walker->is_baseline ? 0 : walker->value);
            continue;
        }
        Bucket *bucket = &builder->buckets[walker->group];
        if (bucket->count++ == 0)
            g_array_append_val(builder->touched, walker->group);
        uint64_t *sum = walker->is_baseline ? &bucket->baseline : &bucket->value;
        *sum = saturating_add(*sum, walker->value);
    }
}

static int by_name(const void *left_id, const void *right_id, void *grouping)
{
    const Group *left = grouping_group(grouping, *(const GroupId *)left_id);
    const Group *right = grouping_group(grouping, *(const GroupId *)right_id);
    int order = strcmp(left->name, right->name);
    return order ? order : g_strcmp0(left->binary, right->binary);
}

static bool is_drawn(const Builder *builder, const FlameFrame *parent, GroupId group)
{
    const FlameOptions *options = builder->options;
    if (parent->depth < options->focus_depth)
        return group == options->focus[parent->depth];
    return builder->buckets[group].value >= builder->min_value &&
           builder->frames->len < FLAME_MAX_FRAMES;
}

/* Returns how many walkers go on. */
static uint32_t add_children(Builder *builder, uint32_t index, Span span)
{
    FlameFrame parent = g_array_index(builder->frames, FlameFrame, index);
    g_array_sort_with_data(builder->touched, by_name, (void *)builder->grouping);
    uint64_t start = parent.start;
    uint32_t next = span.first;
    for (size_t i = 0; i < builder->touched->len; i++) {
        GroupId group = g_array_index(builder->touched, GroupId, i);
        Bucket *bucket = &builder->buckets[group];
        bucket->next = ID_NONE;
        if (is_drawn(builder, &parent, group)) {
            FlameFrame child = {group, index,         parent.depth + 1,
                                start, bucket->value, .baseline = bucket->baseline};
            g_array_append_val(builder->frames, child);
            g_array_append_vals(builder->spans, &(Span){next, bucket->count}, 1);
            bucket->next = next;
            next += bucket->count;
        }
        start = saturating_add(start, bucket->value);
    }
    return next - span.first;
}

static void expand(Builder *builder, uint32_t index)
{
    FlameFrame *frame = &g_array_index(builder->frames, FlameFrame, index);
    Span span = g_array_index(builder->spans, Span, index);
    if (frame->depth == builder->options->focus_depth)
        builder->min_value = MAX(1, (uint64_t)((double)frame->value * builder->options->min_share));
    fill_buckets(builder, frame, span);
    uint32_t kept = add_children(builder, index, span);

    bool is_in_order = builder->touched->len == 1 && kept == span.count;
    for (uint32_t i = span.first; i < span.first + span.count && kept && !is_in_order; i++) {
        GroupId group = builder->walkers[i].group;
        if (group != ID_NONE && builder->buckets[group].next != ID_NONE)
            builder->spare[builder->buckets[group].next++] = builder->walkers[i];
    }
    if (!is_in_order)
        memcpy(builder->walkers + span.first, builder->spare + span.first, kept * sizeof(Walker));
    for (size_t i = 0; i < builder->touched->len; i++)
        builder->buckets[g_array_index(builder->touched, GroupId, i)] = (Bucket){0};
    g_array_set_size(builder->touched, 0);
}

GArray *flame_frames(const Grouping *grouping, const FlameOptions *options)
{
    g_autofree Walker *walkers = g_new0(Walker, grouping->profile->samples->len + 1);
    g_autofree Walker *spare = g_new0(Walker, grouping->profile->samples->len + 1);
    g_autofree Bucket *buckets = g_new0(Bucket, grouping->groups->len);
    g_autoptr(GArray) touched = g_array_new(FALSE, FALSE, sizeof(GroupId));
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(FlameFrame));
    Builder builder = {grouping, options, walkers, spare, buckets, touched, frames, spans};
    add_root(&builder);
    for (uint32_t index = 0; index < frames->len; index++)
        expand(&builder, index);
    return frames;
}

uint64_t flame_matched(const Grouping *grouping, MetricId metric, const char *text)
{
    g_autofree bool *matches = g_new0(bool, grouping->groups->len);
    for (GroupId id = 0; id < grouping->groups->len; id++)
        matches[id] = strcasestr(grouping_group(grouping, id)->name, text) != NULL;
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    uint64_t matched = 0;
    for (size_t i = 0; i < grouping->profile->samples->len; i++) {
        const Sample *sample = profile_sample(grouping->profile, i);
        if (sample->metric != metric)
            continue;
        grouping_path(grouping, sample, path);
        bool is_match = false;
        for (size_t depth = 0; depth < path->len && !is_match; depth++)
            is_match = matches[g_array_index(path, GroupId, depth)];
        matched = saturating_add(matched, is_match ? sample->value : 0);
    }
    return matched;
}
