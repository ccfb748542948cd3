/* The frames of a flame graph: the call tree, as far as it is wide enough to draw. */
#pragma once

#include "profile/grouping.h"

#define FLAME_MAX_FRAMES 200000

typedef struct {
    MetricId metric;   /* gives the widths */
    MetricId baseline; /* is summed beside it; or ID_NONE */
    bool bottom_up;    /* from the sampled functions to their callers */
    /* Frames narrower than this part of the focus are left out; their parent keeps their width. */
    double min_share;
    /* The path from the root to the one frame whose tree is wanted. May be empty. */
    const GroupId *focus;
    size_t focus_depth;
} FlameOptions;

typedef struct {
    GroupId group;   /* ID_NONE for the root */
    uint32_t parent; /* an index; ID_NONE for the root */
    uint32_t depth;
    uint64_t start; /* where it begins, from the root's left edge */
    uint64_t value;
    uint64_t self; /* of stacks that end here */
    uint64_t baseline;
} FlameFrame;

/* An array of FlameFrame: the root, then level by level, with siblings in order of name. */
GArray *flame_frames(const Grouping *grouping, const FlameOptions *options);

/* The value of the samples whose stack has a name that holds `text`, in any letter case. */
uint64_t flame_matched(const Grouping *grouping, MetricId metric, const char *text);
