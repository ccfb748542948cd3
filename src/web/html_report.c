/*
 * `export --to html`: the pages, with the server's answer to each question that they can ask. A
 * question that is added to a page of one profile must be added here too.
 */
#include "formats/format.h"
#include "profile/diff.h"
#include "profile/filter.h"
#include "profile/quantity.h"
#include "profile/time_slices.h"
#include "profile/totals.h"
#include "views/numa/functions.h"
#include "views/numa/report.h"
#include "web/page.h"
#include "web/report_answers.h"

#define V1 "/api/v1/"

typedef struct {
    Site *site;
    ReportAnswers *answers;
    /* The values of the parameter "inline" that each answer is kept for; the first is asked. */
    const char *const *inline_values;
} Exporter;

static const char *const PLAIN[] = {"", NULL};
static const char *const INLINED[] = {"1", NULL};
static const char *const EITHER[] = {"", "1", NULL};
static const char *const FLAG_VALUES[] = {"", "1"};

/* `pairs` are names and values, and end with NULL. */
static GHashTable *parameters_of(const char *const *pairs)
{
    GHashTable *parameters = g_hash_table_new(g_str_hash, g_str_equal);
    for (; *pairs; pairs += 2)
        g_hash_table_insert(parameters, (char *)pairs[0], (char *)pairs[1]);
    return parameters;
}
#define PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_PARAMETERS ((const char *const[]){NULL})

static Answer ask(const Exporter *exporter, const char *path, GHashTable *parameters)
{
    g_hash_table_insert(parameters, "inline", (char *)exporter->inline_values[0]);
    return site_answer(exporter->site, path, parameters);
}

static void keep(Exporter *exporter, const char *path, GHashTable *parameters, const Answer *answer)
{
    for (const char *const *value = exporter->inline_values; *value; value++) {
        g_hash_table_insert(parameters, "inline", (char *)*value);
        report_answers_add(exporter->answers, path + 1, parameters, answer->body);
    }
}

/* A failure is kept as well. Where a list is cut, so is the whole list, which a page asks next. */
static void add_answer(Exporter *exporter, const char *path, const char *const *pairs)
{
    g_autoptr(GHashTable) parameters = parameters_of(pairs);
    g_auto(Answer) answer = ask(exporter, path, parameters);
    keep(exporter, path, parameters, &answer);
    if (!answer.is_cut)
        return;
    g_hash_table_insert(parameters, "limit", "0");
    g_auto(Answer) whole = ask(exporter, path, parameters);
    keep(exporter, path, parameters, &whole);
}

/* No zoom can be foreseen, so the graph holds at once what a server gives as the user zooms. */
static void add_flame(Exporter *exporter, const char *path, const char *event, const char *compare)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FLAG_VALUES); i++) {
        g_autoptr(GHashTable) parameters = parameters_of(PARAMETERS(
            "event", event, "compare", compare, "bottom_up", FLAG_VALUES[i], "whole", "1"));
        g_auto(Answer) answer = ask(exporter, path, parameters);
        g_hash_table_remove(parameters, "whole");
        keep(exporter, path, parameters, &answer);
    }
}

static void add_diffs(Exporter *exporter, const char *event)
{
    for (Compare compare = 0; compare < COMPARE_COUNT; compare++) {
        const char *name = compare ? diff_compare_name(compare) : "";
        add_flame(exporter, V1 "diff-flame", event, name);
        for (size_t i = 0; i < G_N_ELEMENTS(FLAG_VALUES); i++)
            add_answer(exporter, V1 "diff",
                       PARAMETERS("event", event, "compare", name, "total", FLAG_VALUES[i]));
    }
}

static void add_events(Exporter *exporter, const Profile *profile, bool has_baseline)
{
    static const char *const keys[] = {"function", "binary", "thread", "line"};
    add_answer(exporter, V1 "profile", NO_PARAMETERS);
    if (has_baseline)
        add_answer(exporter, V1 "diff-events", NO_PARAMETERS);
    g_autofree Amount *wholes = totals_of_metrics(profile);
    for (MetricId id = 0; id < profile->metrics->len; id++) {
        const char *event = profile_metric(profile, id)->name;
        if (wholes[id].value == 0)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            add_answer(exporter, V1 "report", PARAMETERS("event", event, "by", keys[i]));
        add_flame(exporter, V1 "flame", event, "");
        add_answer(exporter, V1 "tracks", PARAMETERS("event", event));
        if (profile_part(profile, TIME_SLICES_PART))
            add_answer(exporter, V1 "moments", PARAMETERS("event", event));
        if (has_baseline)
            add_diffs(exporter, event);
    }
}

static int by_share_of_total(const void *left_row, const void *right_row, void *wholes)
{
    const Total *left = left_row;
    const Total *right = right_row;
    double left_share = percent_of(left->total.value, ((Amount *)wholes)[left->metric].value);
    double right_share = percent_of(right->total.value, ((Amount *)wholes)[right->metric].value);
    return (left_share < right_share) - (left_share > right_share);
}

/* The profile's functions, as one of the two settings of "inline" shows them. */
typedef struct {
    Exporter exporter;
    Grouping *grouping;
    GPtrArray *functions; /* of const Group, largest first */
} Functions;

static Functions list_functions(Exporter exporter, const Profile *profile, bool inlined)
{
    Grouping *grouping = grouping_new(profile, &(GroupingOptions){.inlined = inlined});
    g_autoptr(GArray) rows = totals_of_groups(grouping);
    g_autofree Amount *wholes = totals_of_metrics(profile);
    g_array_sort_with_data(rows, by_share_of_total, wholes);
    g_autofree bool *is_listed = g_new0(bool, grouping->groups->len);
    GPtrArray *functions = g_ptr_array_new();
    for (size_t i = 0; i < rows->len; i++) {
        GroupId id = g_array_index(rows, Total, i).group;
        if (!is_listed[id] && grouping_group(grouping, id)->binary)
            g_ptr_array_add(functions, (void *)grouping_group(grouping, id));
        is_listed[id] = true;
    }
    return (Functions){exporter, grouping, functions};
}

static void functions_clear(Functions *functions)
{
    g_clear_pointer(&functions->functions, g_ptr_array_unref);
    g_clear_pointer(&functions->grouping, grouping_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Functions, functions_clear)

static void add_function(Functions *functions, size_t rank, const char *path)
{
    if (!functions->functions || rank >= functions->functions->len)
        return;
    const Group *group = functions->functions->pdata[rank];
    add_answer(&functions->exporter, path, PARAMETERS("name", group->name, "in", group->binary));
}

static bool has_inlined_frames(const Profile *profile)
{
    for (LocationId id = 0; id < profile->locations->len; id++) {
        if (profile_location(profile, id)->frame_count > 1)
            return true;
    }
    return false;
}

static void add_numa_tables(Exporter *exporter)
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
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        add_answer(exporter, paths[i], NO_PARAMETERS);
    for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++)
        add_answer(exporter, V1 "numa-ranking", PARAMETERS("ranking", numa_ranking_name(ranking)));
    for (size_t i = 0; numa_measure_name(i); i++) {
        for (size_t side = 0; side < G_N_ELEMENTS(FLAG_VALUES); side++)
            add_answer(exporter, V1 "numa-functions",
                       PARAMETERS("metric", numa_measure_name(i), "alloc", FLAG_VALUES[side]));
    }
}

/* `done` holds the functions and sources that are there, with their binaries. */
static void add_numa_code(Exporter *exporter, GHashTable *done, const NumaSymbol *symbol)
{
    if (report_answers_are_full(exporter->answers))
        return;
    if (g_hash_table_add(done, g_strjoin("\n", "function", symbol->function, symbol->binary, NULL)))
        add_answer(exporter, V1 "numa-listing",
                   PARAMETERS("name", symbol->function, "in", symbol->binary));
    if (g_hash_table_add(done, g_strjoin("\n", "source", symbol->file, symbol->binary, NULL)))
        add_answer(exporter, V1 "numa-source",
                   PARAMETERS("file", symbol->file, "in", symbol->binary));
}

static void add_numa(Exporter *exporter, const Profile *profile)
{
    add_numa_tables(exporter);
    g_autoptr(NumaProfile) numa = numa_of_profile(profile, NULL, NULL);
    if (!numa)
        return;
    g_autoptr(NumaReport) report = numa_report_new(numa);
    g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* The worst of each ranking come first, in case not all fit. */
    for (size_t rank = 0; rank < numa->symbols->len; rank++) {
        for (NumaRanking ranking = 0; ranking < NUMA_RANKINGS; ranking++) {
            const GArray *rows = report->rankings[ranking];
            if (rank < rows->len)
                add_numa_code(exporter, done, g_array_index(rows, NumaRow, rank).symbol);
        }
    }
    for (size_t i = 0; i < numa->symbols->len; i++)
        add_numa_code(exporter, done, numa_symbol(numa, i));
}

static void add_all_answers(Site *site, ReportAnswers *answers, const Export *export)
{
    Exporter exporter = {site, answers, EITHER};
    g_autoptr(Profile) with_lines = filter_apply(&(Filter){0}, export->profile);
    symbolizer_name_profile(export->symbolizer, with_lines, NAME_LINES);
    bool inline_matters = !export->inlined && has_inlined_frames(with_lines);
    g_auto(Functions) plain =
        list_functions((Exporter){site, answers, inline_matters ? PLAIN : EITHER}, export->profile,
                       export->inlined);
    g_auto(Functions) inlined = {0};
    if (inline_matters)
        inlined = list_functions((Exporter){site, answers, INLINED}, with_lines, true);

    add_answer(&exporter, V1 "site", NO_PARAMETERS);
    add_events(&plain.exporter, export->profile, export->baseline != NULL);
    if (inline_matters)
        add_events(&inlined.exporter, export->profile, false);
    if (profile_part(export->profile, NUMA_PART))
        add_numa(&(Exporter){site, answers, PLAIN}, export->profile);
    size_t count = MAX(plain.functions->len, inline_matters ? inlined.functions->len : 0);
    for (size_t rank = 0; rank < count && !report_answers_are_full(answers); rank++) {
        add_function(&plain, rank, V1 "annotate");
        add_function(&inlined, rank, V1 "annotate");
    }
    for (size_t rank = 0; rank < count; rank++) {
        add_function(&plain, rank, V1 "calls");
        add_function(&inlined, rank, V1 "calls");
    }
    add_answer(&exporter, V1 "warnings", NO_PARAMETERS);
}

static GBytes *write_html(const Export *export, GError **error G_GNUC_UNUSED)
{
    /* Copies, because a site adds code to its profiles. */
    g_autoptr(Profile) profile = filter_apply(&(Filter){0}, export->profile);
    g_autoptr(Profile) baseline =
        export->baseline ? filter_apply(&(Filter){0}, export->baseline) : NULL;
    g_autoptr(SourceCache) source_cache = source_cache_new();
    g_autoptr(Site) site = site_new(&(SiteOptions){
        .title = export->title,
        .selection = export->selection,
        .profile = profile,
        .baseline = baseline,
        .inlined = export->inlined,
        .symbolizer = export->symbolizer,
        .sources = export->sources,
        .source_cache = source_cache,
        .warnings = export->warnings,
    });
    g_autoptr(ReportAnswers) answers = report_answers_new();
    add_all_answers(site, answers, export);
    g_autofree char *packed = report_answers_finish(answers);
    return g_string_free_to_bytes(page_html(packed));
}

static const Writer writer = {
    .name = "html", .shows_time = true, .takes_baseline = true, .write = write_html};
REGISTER_WRITER(writer);
