#include "profile/grouping.h"

#include <inttypes.h>

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* `binary_number` stands for the group's binary, and its name is interned. */
static GroupId add_group(Grouping *grouping, const Group *group, uint32_t binary_number)
{
    GArray *groups = grouping->groups;
    GroupId id =
        id_table_intern(&grouping->index, (uintptr_t)group->name, binary_number, groups->len);
    if (id == groups->len)
        g_array_append_vals(groups, group, 1);
    return id;
}

G_GNUC_PRINTF(2, 3) static const char *make_name(Grouping *grouping, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(grouping->strings, name);
}

typedef struct {
    Grouping *grouping;
    const char *unknown;
    uint32_t *binary_numbers; /* by module; builds of one path share a number */
    IdTable line_index;       /* file and line to an index into `line_names` */
    GPtrArray *line_names;
} Builder;

static const char *name_of_line(Builder *builder, const Frame *frame)
{
    GPtrArray *names = builder->line_names;
    uint32_t index =
        id_table_intern(&builder->line_index, (uintptr_t)frame->file, frame->line, names->len);
    if (index == names->len)
        g_ptr_array_add(names,
                        (void *)make_name(builder->grouping, "%s:%u", frame->file, frame->line));
    return names->pdata[index];
}

static const char *name_of_frame(Builder *builder, const Location *location, const Frame *frame)
{
    Grouping *grouping = builder->grouping;
    if (grouping->options.by == GROUP_BY_BINARY)
        return profile_module(grouping->profile, location->module)->path;
    if (grouping->options.by == GROUP_BY_LINE && frame->file && frame->line)
        return name_of_line(builder, frame);
    if (frame->function)
        return g_str_equal(frame->function, UNKNOWN_NAME) ? builder->unknown : frame->function;
    if (grouping->options.merge_unnamed)
        return builder->unknown;
    return make_name(grouping, "0x%" PRIx64, location->offset);
}

static void add_member(Builder *builder, const Location *location, const Frame *frame)
{
    const Module *module = profile_module(builder->grouping->profile, location->module);
    Group group = {
        .name = name_of_frame(builder, location, frame),
        .binary = module->path,
        .kind = module->kind,
        .frame = *frame,
    };
    GroupId id = add_group(builder->grouping, &group, builder->binary_numbers[location->module]);
    g_array_append_val(builder->grouping->members, id);
}

static void add_location(Builder *builder, LocationId id)
{
    const GroupingOptions *options = &builder->grouping->options;
    const Location *location = profile_location(builder->grouping->profile, id);
    size_t count;
    const Frame *frames = profile_frames(builder->grouping->profile, id, &count);
    if (count == 0 || options->by == GROUP_BY_BINARY) {
        add_member(builder, location, &(Frame){0});
    } else if (options->inlined) {
        for (size_t i = 0; i < count; i++)
            add_member(builder, location, &frames[i]);
    } else {
        add_member(builder, location, &frames[options->by == GROUP_BY_LINE ? 0 : count - 1]);
    }
}

static void group_locations(Grouping *grouping)
{
    const Profile *profile = grouping->profile;
    g_auto(IdTable) paths = {0};
    g_autofree uint32_t *binary_numbers = g_new0(uint32_t, profile->modules->len);
    for (ModuleId id = 0; id < profile->modules->len; id++)
        binary_numbers[id] =
            id_table_intern(&paths, (uintptr_t)profile_module(profile, id)->path, 0, id);

    g_autoptr(GPtrArray) line_names = g_ptr_array_new();
    Builder builder = {
        .grouping = grouping,
        .unknown = make_name(grouping, UNKNOWN_NAME),
        .binary_numbers = binary_numbers,
        .line_names = line_names,
    };
    grouping->first_member = g_new0(uint32_t, profile->locations->len + 1);
    for (LocationId id = 0; id < profile->locations->len; id++) {
        add_location(&builder, id);
        grouping->first_member[id + 1] = grouping->members->len;
    }
    id_table_clear(&builder.line_index);
    grouping->of_empty_stack = add_group(grouping, &(Group){.name = builder.unknown}, ID_NONE);
}

static Group group_of_thread(Grouping *grouping, const Labels *labels)
{
    const char *command = labels->command ? labels->command : UNKNOWN_NAME;
    uint32_t id = labels->tid ? labels->tid : labels->pid;
    return (Group){
        .name =
            id ? make_name(grouping, "%s (%u)", command, id) : make_name(grouping, "%s", command),
        .labels = *labels,
    };
}

static void group_labels(Grouping *grouping)
{
    const Profile *profile = grouping->profile;
    grouping->of_labels = g_new0(GroupId, profile->labels->len);
    for (LabelsId id = 0; id < profile->labels->len; id++) {
        Group group = {.name = "all"};
        if (grouping->options.by == GROUP_BY_THREAD)
            group = group_of_thread(grouping, profile_labels(profile, id));
        grouping->of_labels[id] = add_group(grouping, &group, ID_NONE);
    }
}

Grouping *grouping_new(const Profile *profile, const GroupingOptions *options)
{
    Grouping *grouping = g_new0(Grouping, 1);
    grouping->profile = profile;
    grouping->options = *options;
    grouping->groups = g_array_new(FALSE, FALSE, sizeof(Group));
    grouping->members = g_array_sized_new(FALSE, FALSE, sizeof(GroupId), profile->locations->len);
    grouping->strings = g_string_chunk_new(1 << 14);
    if (options->by == GROUP_BY_THREAD || options->by == GROUP_BY_EVENT)
        group_labels(grouping);
    else
        group_locations(grouping);
    return grouping;
}

void grouping_free(Grouping *grouping)
{
    g_array_unref(grouping->groups);
    g_array_unref(grouping->members);
    g_free(grouping->first_member);
    g_free(grouping->of_labels);
    g_string_chunk_free(grouping->strings);
    id_table_clear(&grouping->index);
    g_free(grouping);
}

void grouping_prefetch(const Grouping *grouping, const uint32_t *samples, size_t count)
{
    const Profile *profile = grouping->profile;
    if (grouping->of_labels)
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(
            &g_array_index(profile->stacks, Stack, profile_sample(profile, samples[i])->stack));
    size_t depth;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(
            profile_stack(profile, profile_sample(profile, samples[i])->stack, &depth));
    for (size_t i = 0; grouping->members->len >= profile->locations->len && i < count; i++) {
        const LocationId *stack =
            profile_stack(profile, profile_sample(profile, samples[i])->stack, &depth);
        if (depth > 0) {
            __builtin_prefetch(&g_array_index(grouping->members, GroupId, stack[0]));
            __builtin_prefetch(stack + depth / 2);
            __builtin_prefetch(stack + depth - 1);
        }
    }
}

void grouping_path(const Grouping *grouping, const Sample *sample, GArray *path)
{
    size_t depth;
    const LocationId *stack = profile_stack(grouping->profile, sample->stack, &depth);
    const GroupId *members = (const GroupId *)grouping->members->data;
    if (grouping->of_labels || depth == 0) {
        g_array_index(g_array_set_size(path, 1), GroupId, 0) =
            grouping->of_labels ? grouping->of_labels[sample->labels] : grouping->of_empty_stack;
    } else if (grouping->members->len == grouping->profile->locations->len) {
        /* The usual case, and the hot loop of every view: one group for each location. */
        GroupId *groups = (GroupId *)g_array_set_size(path, depth)->data;
        for (size_t i = 0; i < depth; i++)
            groups[i] = members[stack[i]];
    } else {
        g_array_set_size(path, 0);
        for (size_t i = 0; i < depth; i++) {
            size_t count;
            const GroupId *own = grouping_members(grouping, stack[i], &count);
            g_array_append_vals(path, own, count);
        }
    }
}
