/* `export --to html`: the pages, with the answers that they will ask for built in. */
#include "base/json.h"
#include "formats/format.h"
#include "formats/numaprof/numaprof.h"
#include "profile/filter.h"
#include "views/report.h"
#include "web/page.h"
#include "web/site.h"

enum { DETAILED_OF_FIRST_EVENT = 30, DETAILED_OF_OTHER_EVENTS = 5 };
#define ROWS "3000"
#define NUMA_ROWS "200"
#define FLAME_RESOLUTION "10000"
/* Past this size no more details of functions are added, so that the file can still be attached. */
#define DETAIL_BYTES ((size_t)16 << 20)

typedef struct {
    Site *site;
    GString *out;
    Json *json;
    GHashTable *recorded; /* the groups and files whose code is there */
    bool has_numa;
} Recorder;

/* Asks with the names and values that follow, and keeps the answer if it is a good one. */
G_GNUC_NULL_TERMINATED static void record(Recorder *recorder, const char *path, ...)
{
    g_autoptr(GHashTable) parameters = g_hash_table_new(g_str_hash, g_str_equal);
    va_list pairs;
    va_start(pairs, path);
    for (char *name; (name = va_arg(pairs, char *));)
        g_hash_table_insert(parameters, name, va_arg(pairs, char *));
    va_end(pairs);
    g_auto(Answer) answer = site_answer(recorder->site, path, parameters);
    if (answer.status != HTTP_OK)
        return;
    Json *json = recorder->json;
    json_begin_object(json, NULL);
    json_string(json, "path", path + 1);
    json_begin_object(json, "parameters");
    va_start(pairs, path);
    for (char *name; (name = va_arg(pairs, char *));)
        json_string(json, name, va_arg(pairs, char *));
    va_end(pairs);
    json_end_object(json);
    json_raw(json, "answer", answer.body->str);
    json_end_object(json);
}

static void record_event(Recorder *recorder, const char *event, bool has_baseline)
{
    static const char *const keys[] = {"function", "binary", "thread"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        record(recorder, "/api/v1/report", "event", event, "by", keys[i], "limit", ROWS, NULL);
        /* Callers that have no time of their own come last above. */
        record(recorder, "/api/v1/report", "event", event, "by", keys[i], "limit", ROWS, "sort",
               "total", NULL);
    }
    for (int is_bottom_up = 0; is_bottom_up < 2; is_bottom_up++) {
        const char *direction = is_bottom_up ? "1" : "";
        record(recorder, "/api/v1/flame", "event", event, "bottom_up", direction, "resolution",
               FLAME_RESOLUTION, NULL);
        if (has_baseline)
            record(recorder, "/api/v1/diff-flame", "event", event, "bottom_up", direction,
                   "resolution", FLAME_RESOLUTION, NULL);
    }
    if (has_baseline)
        record(recorder, "/api/v1/diff", "event", event, "limit", ROWS, NULL);
}

static void record_code(Recorder *recorder, const Group *group)
{
    if (!g_hash_table_add(recorder->recorded, (void *)group))
        return;
    record(recorder, "/api/v1/annotate", "name", group->name, "in", group->binary, NULL);
    if (!recorder->has_numa)
        return;
    record(recorder, "/api/v1/numa-listing", "name", group->name, "in", group->binary, NULL);
    const char *file = group->frame.file;
    if (file && g_hash_table_add(recorder->recorded, (void *)file))
        record(recorder, "/api/v1/numa-source", "file", file, NULL);
}

static void record_hottest_functions(Recorder *recorder, const Report *report, MetricId first)
{
    g_autofree size_t *counts = g_new0(size_t, report->profile->metrics->len);
    for (size_t i = 0; i < report->rows->len && recorder->out->len < DETAIL_BYTES; i++) {
        const Total *row = &g_array_index(report->rows, Total, i);
        const Group *group = grouping_group(report->grouping, row->group);
        const char *event = profile_metric(report->profile, row->metric)->name;
        size_t most = row->metric == first ? DETAILED_OF_FIRST_EVENT : DETAILED_OF_OTHER_EVENTS;
        if (!group->binary || counts[row->metric]++ >= most)
            continue;
        record(recorder, "/api/v1/report", "event", event, "callers", group->name, NULL);
        record(recorder, "/api/v1/report", "event", event, "callees", group->name, NULL);
        record_code(recorder, group);
    }
}

static void record_numa_functions(Recorder *recorder, const char *metric)
{
    record(recorder, "/api/v1/numa-functions", "metric", metric, "limit", NUMA_ROWS, NULL);
    record(recorder, "/api/v1/numa-functions", "metric", metric, "limit", NUMA_ROWS, "alloc", "1",
           NULL);
}

static void record_numa(Recorder *recorder)
{
    static const char *const paths[] = {
        "/api/v1/numa-report",
        "/api/index/infos.json",
        "/api/index/numa-topo.json",
        "/api/index/process-summary.json",
        "/api/index/process-access-matrix.json",
        "/api/index/process-distance-cnt.json",
        "/api/index/numa-page-stats.json",
        "/api/threads/infos.json",
    };
    static const char *const sums[] = {"allAccesses", "allFirstTouches", "allMcdram"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        record(recorder, paths[i], NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        record_numa_functions(recorder, sums[i]);
    for (size_t i = 0; i < NUMA_METRICS; i++)
        record_numa_functions(recorder, numa_metric_names[i]);
}

static void record_answers(Recorder *recorder, const Export *export)
{
    const Profile *profile = export->profile;
    g_autoptr(Report) report = report_new(profile, &(ReportOptions){0}, NULL);
    json_begin_array(recorder->json, NULL);
    record(recorder, "/api/v1/site", NULL);
    record(recorder, "/api/v1/profile", NULL);
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        if (report->wholes[id].value > 0)
            record_event(recorder, profile_metric(profile, id)->name, export->baseline != NULL);
    }
    if (recorder->has_numa)
        record_numa(recorder);
    record_hottest_functions(recorder, report, export->metric);
    json_end_array(recorder->json);
}

static GBytes *write_html(const Export *export, GError **error G_GNUC_UNUSED)
{
    /* Copies, because a site adds code to its profiles. */
    g_autoptr(Profile) profile = filter_apply(&(Filter){0}, export->profile);
    g_autoptr(Profile) baseline =
        export->baseline ? filter_apply(&(Filter){0}, export->baseline) : NULL;
    g_autoptr(Site) site = site_new(&(SiteOptions){
        .title = export->title,
        .profile = profile,
        .baseline = baseline,
        .inlined = true,
        .symbolizer = export->symbolizer,
        .sources = export->sources,
    });
    g_autoptr(GString) answers = g_string_new(NULL);
    g_autoptr(Json) json = json_new(answers);
    g_autoptr(GHashTable) recorded = g_hash_table_new(NULL, NULL);
    bool has_numa = profile_part(profile, NUMA_PART) != NULL;
    record_answers(&(Recorder){site, answers, json, recorded, has_numa}, export);
    return g_string_free_to_bytes(page_html(answers->str));
}

static const Writer writer = {.name = "html", .takes_baseline = true, .write = write_html};
REGISTER_WRITER(writer);
