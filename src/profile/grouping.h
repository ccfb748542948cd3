/* Sorts a named profile's locations into the groups that views show: functions, lines, binaries. */
#pragma once

#include "profile/profile.h"

typedef uint32_t GroupId;

typedef enum {
    GROUP_BY_FUNCTION,
    GROUP_BY_BINARY,
    GROUP_BY_LINE,
    GROUP_BY_THREAD,
    GROUP_BY_EVENT,
} GroupBy;

typedef struct {
    GroupBy by;
    bool inlined;       /* an inlined function is a frame of its own */
    bool merge_unnamed; /* one UNKNOWN_NAME for each binary, instead of a group for each address */
} GroupingOptions;

#define UNKNOWN_NAME "[unknown]"

/* No two groups have the same name and binary. What does not apply is NULL or 0. */
typedef struct {
    const char *name;
    const char *binary;
    ModuleKind kind;
    Frame frame;   /* of the first location that was seen */
    Labels labels; /* of a thread */
} Group;

/* Borrows the profile's strings. */
typedef struct {
    const Profile *profile;
    GroupingOptions options;
    GArray *groups;         /* of Group */
    GArray *members;        /* of GroupId */
    uint32_t *first_member; /* by location, and one more for the end */
    GroupId *of_labels;     /* by labels, when threads or events are grouped; else NULL */
    GroupId of_empty_stack;
    GStringChunk *strings;
    IdTable index;
} Grouping;

Grouping *grouping_new(const Profile *profile, const GroupingOptions *options);
void grouping_free(Grouping *grouping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grouping, grouping_free)

static inline const Group *grouping_group(const Grouping *grouping, GroupId id)
{
    return &g_array_index(grouping->groups, Group, id);
}

/* The location's groups, innermost first. There is at least one. */
static inline const GroupId *grouping_members(const Grouping *grouping, LocationId id,
                                              size_t *count)
{
    *count = grouping->first_member[id + 1] - grouping->first_member[id];
    return &g_array_index(grouping->members, GroupId, grouping->first_member[id]);
}

/* Fills `path` (of GroupId) with the groups of the sample's frames, leaf first; never empty. */
void grouping_path(const Grouping *grouping, const Sample *sample, GArray *path);

/* What follows the last slash. */
const char *path_last_part(const char *path);

/* Starts to fetch what grouping_path() reads for the samples with these indexes. */
void grouping_prefetch(const Grouping *grouping, const uint32_t *samples, size_t count);
