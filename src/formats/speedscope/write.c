/* speedscope's JSON: one sampled profile for each event. */
#include "base/json.h"
#include "formats/format.h"
#include "profile/totals.h"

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

static void write_profile(Json *json, const Grouping *grouping, MetricId id, uint64_t whole)
{
    const Profile *profile = grouping->profile;
    const Metric *metric = profile_metric(profile, id);
    static const char *const units[] = {"nanoseconds", "microseconds", "milliseconds",
                                        "seconds",     "bytes",        NULL};
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", metric->name);
    json_string(json, "unit", g_strv_contains(units, metric->unit) ? metric->unit : "none");
    json_uint(json, "startValue", 0);
    json_uint(json, "endValue", whole);

    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(GroupId));
    g_autoptr(GString) text = g_string_new(NULL);
    json_begin_array(json, "samples");
    for (size_t i = 0; i < profile->samples->len; i++) {
        if (profile_sample(profile, i)->metric == id) {
            grouping_path(grouping, profile_sample(profile, i), path);
            write_stack(json, path, text);
        }
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    for (size_t i = 0; i < profile->samples->len; i++) {
        if (profile_sample(profile, i)->metric == id)
            json_uint(json, NULL, profile_sample(profile, i)->value);
    }
    json_end_array(json);
    json_end_object(json);
}

static GBytes *write_speedscope(const Export *export, GError **error G_GNUC_UNUSED)
{
    g_autoptr(Grouping) grouping =
        grouping_new(export->profile, &(GroupingOptions){.inlined = true, .merge_unnamed = true});
    g_autofree Amount *wholes = totals_of_metrics(export->profile);
    GString *out = g_string_new(NULL);
    g_autoptr(Json) json = json_new(out);
    json_begin_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "perfsmith@" PERFSMITH_VERSION);
    json_string(json, "name", export->title ? export->title : "profile");
    write_frames(json, grouping);
    json_begin_array(json, "profiles");
    for (MetricId id = 0; id < export->profile->metrics->len; id++) {
        if (wholes[id].value > 0)
            write_profile(json, grouping, id, wholes[id].value);
    }
    json_end_array(json);
    json_end_object(json);
    g_string_append_c(out, '\n');
    return g_string_free_to_bytes(out);
}

static const Writer writer = {
    .name = "speedscope", .shows_only_names = true, .write = write_speedscope};
REGISTER_WRITER(writer);
