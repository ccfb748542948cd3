/* speedscope's JSON: one sampled profile for each event and thread, in time order. */
#include "base/json.h"
#include "formats/format.h"
#include "profile/grouping.h"
#include "profile/threads.h"
#include "profile/time_slices.h"

static void write_frames(Json *json, const Grouping *grouping)
{
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    for (GroupId id = 0; id < grouping->groups->len; id++) {
        const Group *group = grouping_group(grouping, id);
        /* speedscope colours by file, so the binary stands in for a source that is not known. */
        const char *file = group->frame.file ? group->frame.file : group->binary;
        json_begin_object(json, NULL);
        json_string(json, "name", group->name);
        if (file)
            json_string(json, "file", file);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

/* Writes the path root first. There are millions of these numbers, and printf is slow. */
static void write_stack(Json *json, const GArray *path, GString *text)
{
    enum { LONGEST_ENTRY = sizeof ",4294967295" };
    g_string_set_size(text, path->len * LONGEST_ENTRY + 1);
    char *at = text->str + text->len;
    *--at = ']';
    for (size_t i = 0; i < path->len; i++) {
        GroupId id = g_array_index(path, GroupId, i);
        do
            *--at = (char)('0' + id % 10);
        while (id /= 10);
        *--at = i + 1 < path->len ? ',' : '[';
    }
    json_raw(json, NULL, at);
}

static void write_profile(Json *json, const Grouping *grouping, const Metric *metric,
                          const ThreadTotals *thread, const GArray *moments)
{
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds",
                                        "seconds",     "bytes",        NULL};
    bool is_known = thread->labels.command || thread->labels.tid || thread->labels.pid;
    g_autofree char *name = g_strjoin(": ", metric->name, is_known ? thread->name : NULL, NULL);
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", name);
    json_string(json, "unit", g_strv_contains(units, metric->unit) ? metric->unit : "none");
    json_uint(json, "startValue", 0);
    json_uint(json, "endValue", thread->total);

    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    g_autoptr(GString) text = g_string_new(NULL);
    json_begin_array(json, "samples");
    for (size_t i = 0; i < moments->len; i++) {
        size_t sample = g_array_index(moments, Moment, i).sample;
        grouping_path(grouping, profile_sample(grouping->profile, sample), path);
        write_stack(json, path, text);
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    for (size_t i = 0; i < moments->len; i++)
        json_uint(json, NULL, g_array_index(moments, Moment, i).value);
    json_end_array(json);
    json_end_object(json);
}

/* The profile's moments in order, and then one for each sample that has none. */
static GArray *list_moments(const Profile *profile)
{
    g_autoptr(TimeSlices) slices = time_slices_of(profile);
    GArray *moments =
        slices ? g_array_ref(slices->moments) : g_array_new(FALSE, FALSE, sizeof(Moment));
    g_autofree bool *has_time = g_new0(bool, profile->samples->len + 1);
    for (size_t i = 0; i < moments->len; i++)
        has_time[g_array_index(moments, Moment, i).sample] = true;
    for (size_t i = 0; i < profile->samples->len; i++) {
        Moment whole = {.sample = i, .value = profile_sample(profile, i)->value};
        if (!has_time[i])
            g_array_append_val(moments, whole);
    }
    return moments;
}

static void append_moment(GArray *moments, const Moment *moment)
{
    Moment *last = moments->len ? &g_array_index(moments, Moment, moments->len - 1) : NULL;
    if (last && last->sample == moment->sample)
        last->value += moment->value;
    else
        g_array_append_vals(moments, moment, 1);
}

static void write_threads(Json *json, const Grouping *grouping, MetricId metric,
                          const GArray *moments)
{
    const Profile *profile = grouping->profile;
    g_autoptr(Threads) threads = threads_new(profile, metric);
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < threads->all->len; i++)
        g_ptr_array_add(own, g_array_new(FALSE, FALSE, sizeof(Moment)));
    for (size_t i = 0; i < moments->len; i++) {
        const Moment *moment = &g_array_index(moments, Moment, i);
        const Sample *sample = profile_sample(profile, moment->sample);
        if (sample->metric == metric && moment->value > 0)
            append_moment(own->pdata[threads->of_labels[sample->labels]], moment);
    }
    for (size_t i = 0; i < threads->all->len; i++)
        write_profile(json, grouping, profile_metric(profile, metric), threads_at(threads, i),
                      own->pdata[i]);
}

static GBytes *write_speedscope(const Export *export, GError **error G_GNUC_UNUSED)
{
    g_autoptr(Grouping) grouping =
        grouping_new(export->profile, &(GroupingOptions){.inlined = true, .merge_unnamed = true});
    g_autoptr(GArray) moments = list_moments(export->profile);
    GString *out = g_string_new(NULL);
    g_autoptr(Json) json = json_new(out);
    json_begin_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "perfsmith@" PERFSMITH_VERSION);
    json_string(json, "name", export->title ? export->title : "profile");
    write_frames(json, grouping);
    json_begin_array(json, "profiles");
    for (MetricId id = 0; id < export->profile->metrics->len; id++)
        write_threads(json, grouping, id, moments);
    json_end_array(json);
    json_end_object(json);
    g_string_append_c(out, '\n');
    return g_string_free_to_bytes(out);
}

static const Writer writer = {.name = "speedscope", .shows_time = true, .write = write_speedscope};
REGISTER_WRITER(writer);
