/* The routes that say when a profile's threads ran and waited. */
#include "base/clock.h"
#include "profile/threads.h"
#include "profile/time_slices.h"
#include "web/flame_function.h"
#include "web/profile_cache.h"

static void write_numbers(Json *json, const char *key, const GArray *numbers)
{
    json_uints(json, key, (const uint64_t *)numbers->data, numbers->len);
}

enum { CELL_SLICE, CELL_STATE, CELL_VALUE, CELL_FIELDS };

/* Slices come in order, so a cell that is there already is among the last. */
static void add_cell(GArray *cells, const Moment *moment, WallState state)
{
    for (size_t end = cells->len; end > 0; end -= CELL_FIELDS) {
        uint64_t *cell = &g_array_index(cells, uint64_t, end - CELL_FIELDS);
        if (cell[CELL_SLICE] != moment->slice)
            break;
        if (cell[CELL_STATE] == state) {
            cell[CELL_VALUE] += moment->value;
            return;
        }
    }
    const uint64_t cell[] = {moment->slice, state, moment->value};
    g_array_append_vals(cells, cell, CELL_FIELDS);
}

static void write_tracks(Json *json, const Profile *profile, MetricId metric,
                         const TimeSlices *slices)
{
    g_autoptr(Threads) threads = threads_new(profile, metric);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < threads->all->len; i++)
        g_ptr_array_add(cells, g_array_new(FALSE, FALSE, sizeof(uint64_t)));
    for (size_t i = 0; i < slices->moments->len; i++) {
        const Moment *moment = time_slices_moment(slices, i);
        const Sample *sample = profile_sample(profile, moment->sample);
        if (sample->metric == metric && moment->value > 0)
            add_cell(cells->pdata[threads->of_labels[sample->labels]], moment,
                     wall_state_of(profile, sample));
    }
    g_autofree bool *is_idle = wall_find_idle(profile);
    g_autofree bool *is_idle_thread = g_new0(bool, threads->all->len + 1);
    for (LabelsId id = 0; id < profile->labels->len; id++) {
        if (threads->of_labels[id] != ID_NONE)
            is_idle_thread[threads->of_labels[id]] = is_idle[id];
    }
    for (size_t i = 0; i < threads->all->len; i++) {
        if (((const GArray *)cells->pdata[i])->len == 0)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", threads_at(threads, i)->name);
        json_uint(json, "running", threads_at(threads, i)->states[WALL_RUNNING]);
        json_bool(json, "is_idle", is_idle_thread[i]);
        write_numbers(json, "cells", cells->pdata[i]);
        json_end_object(json);
    }
}

static bool answer_tracks(Request *request, GError **error)
{
    CachedProfile *cached = request_profile(request, NEEDS_NAMES, error);
    MetricId metric;
    if (!cached || !request_metric(request, cached->profile, &metric, error))
        return false;
    g_autoptr(TimeSlices) slices = time_slices_of(cached->profile);
    Json *json = request->json;
    json_begin_object(json, NULL);
    json_double(json, "slice_seconds", slices ? (double)slices->slice_ns / NS_PER_SECOND : 0);
    json_begin_array(json, "states");
    for (WallState state = 0; state < WALL_STATE_COUNT; state++)
        json_string(json, NULL, wall_state_names(state)->heading);
    json_end_array(json);
    json_begin_array(json, "tracks");
    if (slices)
        write_tracks(json, cached->profile, metric, slices);
    json_end_array(json);
    json_end_object(json);
    return true;
}

static void write_labels(Json *json, const Profile *profile)
{
    g_autoptr(Grouping) threads = grouping_new(profile, &(GroupingOptions){GROUP_BY_THREAD});
    g_autofree bool *is_idle = wall_find_idle(profile);
    json_begin_array(json, "threads");
    for (LabelsId id = 0; id < profile->labels->len; id++) {
        json_begin_object(json, NULL);
        json_string(json, "name", grouping_group(threads, threads->of_labels[id])->name);
        json_bool(json, "is_idle", is_idle[id]);
        json_end_object(json);
    }
    json_end_array(json);
}

/* Stacks share their callers, as nodes of a tree. Node 0 is its root. */
static void write_samples(Json *json, const Grouping *grouping, MetricId metric)
{
    const Profile *profile = grouping->profile;
    g_auto(IdTable) children = {0};
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    g_autoptr(GArray) nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), 2);
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        uint32_t node = 0;
        grouping_path(grouping, sample, path);
        for (size_t level = path->len; sample->metric == metric && level-- > 0;) {
            const uint64_t fields[] = {node, g_array_index(path, GroupId, level)};
            node = id_table_intern(&children, fields[1], node, nodes->len / 2);
            if (node == nodes->len / 2)
                g_array_append_vals(nodes, fields, G_N_ELEMENTS(fields));
        }
        const uint64_t fields[] = {node, sample->labels};
        g_array_append_vals(samples, fields, G_N_ELEMENTS(fields));
    }
    write_numbers(json, "nodes", nodes);
    write_numbers(json, "samples", samples);
}

/* For a one-file report, which must add up a range of time by itself. */
static bool answer_moments(Request *request, GError **error)
{
    CachedProfile *cached = request_profile(request, NEEDS_NAMES, error);
    MetricId metric;
    if (!cached || !request_metric(request, cached->profile, &metric, error))
        return false;
    const Profile *profile = cached->profile;
    g_autoptr(TimeSlices) slices = time_slices_of(profile);
    const Grouping *grouping = cached_flame_grouping(cached, request);
    Json *json = request->json;
    json_begin_object(json, NULL);
    json_string(json, "unit", profile_metric(profile, metric)->unit);
    json_double(json, "slice_seconds", slices ? (double)slices->slice_ns / NS_PER_SECOND : 0);
    json_begin_array(json, "functions");
    for (GroupId id = 0; id < grouping->groups->len; id++)
        flame_function_write(json, grouping_group(grouping, id));
    json_end_array(json);
    write_labels(json, profile);
    write_samples(json, grouping, metric);
    json_begin_array(json, "moments");
    for (size_t i = 0; slices && i < slices->moments->len; i++) {
        const Moment *moment = time_slices_moment(slices, i);
        if (profile_sample(profile, moment->sample)->metric != metric)
            continue;
        json_uint(json, NULL, moment->slice);
        json_uint(json, NULL, moment->sample);
        json_uint(json, NULL, moment->value);
    }
    json_end_array(json);
    json_end_object(json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/tracks", true, answer_tracks},
    {"/api/v1/moments", true, answer_moments},
    {0},
};
REGISTER_ROUTES(routes);
