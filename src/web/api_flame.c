/* The routes of the flame graph and the differential flame graph. */
#include "profile/flame.h"
#include "web/flame_function.h"
#include "web/profile_cache.h"

#include <math.h>

enum { USUAL_RESOLUTION = 2000, FINEST_RESOLUTION = 50000 };

/* The groups of the keys in `zoom`, up to the first that the profile does not have. */
static GArray *parse_zoom(const Grouping *grouping, const char *zoom)
{
    GArray *path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    if (!zoom)
        return path;
    g_auto(IdTable) groups = {0};
    for (GroupId id = 0; id < grouping->groups->len; id++)
        id_table_intern(&groups, flame_function_key(grouping_group(grouping, id)), 0, id);
    g_auto(GStrv) keys = g_strsplit(zoom, ".", -1);
    for (GStrv key = keys; *key; key++) {
        GroupId id = id_table_find(&groups, g_ascii_strtoull(*key, NULL, 16), 0);
        if (id == ID_NONE)
            break;
        g_array_append_val(path, id);
    }
    return path;
}

/* `tested` is how many frames a diff allows for when it tells change from noise. */
static void write_frames(Json *json, const Grouping *grouping, const GArray *frames,
                         const Diff *diff, size_t tested)
{
    g_auto(IdTable) numbers = {0};
    json_begin_array(json, "functions");
    for (size_t i = 1; i < frames->len; i++) {
        GroupId group = g_array_index(frames, FlameFrame, i).group;
        size_t fresh = numbers.count;
        if (id_table_intern(&numbers, group, 0, fresh) == fresh)
            flame_function_write(json, grouping_group(grouping, group));
    }
    json_end_array(json);
    json_begin_array(json, "frames");
    for (size_t i = 0; i < frames->len; i++) {
        const FlameFrame *frame = &g_array_index(frames, FlameFrame, i);
        json_begin_array(json, NULL);
        json_int(json, NULL, (int32_t)id_table_find(&numbers, frame->group, 0));
        json_int(json, NULL, (int32_t)frame->parent);
        json_uint(json, NULL, frame->start);
        json_uint(json, NULL, frame->value);
        json_uint(json, NULL, frame->self);
        if (diff) {
            double change = diff_frame_change(diff, frame->baseline, frame->value, tested);
            json_uint(json, NULL, frame->baseline);
            json_double(json, NULL, round(change * 1000) / 1000);
        }
        json_end_array(json);
    }
    json_end_array(json);
}

/* Too many frames would be cut off at some depth, wide ones too; leave out the narrowest instead.
 */
static GArray *frames_that_fit(const Grouping *grouping, FlameOptions options)
{
    enum { COARSENING = 3 };
    for (;;) {
        g_autoptr(GArray) frames = flame_frames(grouping, &options);
        if (frames->len < FLAME_MAX_FRAMES || options.min_share >= 1)
            return g_steal_pointer(&frames);
        options.min_share = MAX(options.min_share * COARSENING, 1.0 / FINEST_RESOLUTION);
    }
}

/* Those of the graph as it is first drawn, so that zooming does not change a frame's colour. */
static size_t count_usual_frames(const Grouping *grouping, FlameOptions options)
{
    options.min_share = 1.0 / USUAL_RESOLUTION;
    options.focus_depth = 0;
    g_autoptr(GArray) frames = flame_frames(grouping, &options);
    return frames->len;
}

static bool write_flame(Request *request, const Grouping *grouping, MetricId metric,
                        const Diff *diff, GError **error)
{
    uint64_t resolution = USUAL_RESOLUTION;
    if (!request_number(request, "resolution", FINEST_RESOLUTION, &resolution, error))
        return false;
    g_autoptr(GArray) focus = parse_zoom(grouping, request_text(request, "zoom"));
    FlameOptions options = {
        .metric = metric,
        .baseline = diff ? JOINT_BEFORE : ID_NONE,
        .bottom_up = request_flag(request, "bottom_up"),
        .min_share = request_flag(request, "whole") ? 0 : 1.0 / (double)MAX(resolution, 1),
        .focus = (const GroupId *)focus->data,
        .focus_depth = focus->len,
    };
    g_autoptr(GArray) frames = frames_that_fit(grouping, options);
    const char *search = request_text(request, "search");
    json_begin_object(request->json, NULL);
    json_string(request->json, "unit", profile_metric(grouping->profile, metric)->unit);
    write_frames(request->json, grouping, frames, diff,
                 diff ? count_usual_frames(grouping, options) : 0);
    if (search)
        json_uint(request->json, "matched", flame_matched(grouping, metric, search));
    json_end_object(request->json);
    return true;
}

static bool answer_flame(Request *request, GError **error)
{
    CachedProfile *cached = request_profile(request, NEEDS_NAMES, error);
    MetricId metric;
    return cached && request_metric(request, cached->profile, &metric, error) &&
           write_flame(request, cached_flame_grouping(cached, request), metric, NULL, error);
}

static bool answer_diff_flame(Request *request, GError **error)
{
    CachedProfile *cached = request_diff(request, error);
    if (!cached)
        return false;
    const Diff *diff = cached->diff;
    if (diff->grouping->options.by != GROUP_BY_FUNCTION)
        return fail(error, ERROR_USAGE, "a flame graph is by function");
    return write_flame(request, diff->grouping, JOINT_AFTER, diff, error);
}

static const Route routes[] = {
    {"/api/v1/flame", true, answer_flame},
    {"/api/v1/diff-flame", true, answer_diff_flame},
    {0},
};
REGISTER_ROUTES(routes);
