#include "views/numa/query_private.h"

enum { MAX_KEY = sizeof "-9223372036854775808" };

typedef struct {
    const char *name;
    const char *usage;
    unsigned fewest_arguments;
    unsigned most_arguments;
    void (*answer)(Answer *answer);
} Query;

static void write_stats(Json *json, const char *key, const NumaStats *stats)
{
    json_begin_object(json, key);
    for (size_t i = 0; i < NUMA_METRICS; i++)
        json_uint(json, numa_metric_names[i], stats->of[i]);
    json_end_object(json);
}

void begin_pair(Json *json, const char *key, const NumaSum *sum)
{
    json_begin_object(json, key);
    write_stats(json, "access", &sum->sides[NUMA_ACCESS_SIDE]);
    write_stats(json, "alloc", &sum->sides[NUMA_ALLOC_SIDE]);
}

static void write_counts(Json *json, const char *key, const uint64_t *counts, size_t length)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < length; i++)
        json_uint(json, NULL, counts[i]);
    json_end_array(json);
}

static void answer_file_name(Answer *answer)
{
    const char *path = answer->queries->options.file_name;
    g_autofree char *name = path ? g_path_get_basename(path) : NULL;
    json_string(answer->json, NULL, name);
}

static void answer_infos(Answer *answer)
{
    json_raw(answer->json, NULL, answer->numa->infos);
}

static void answer_topology(Answer *answer)
{
    json_raw(answer->json, NULL, answer->numa->topology);
}

static void answer_threads(Answer *answer)
{
    json_raw(answer->json, NULL, answer->numa->thread_infos);
}

static void answer_node_count(Answer *answer)
{
    json_uint(answer->json, NULL, answer->numa->node_count);
}

static void answer_pages(Answer *answer)
{
    write_counts(answer->json, NULL, answer->numa->peak_pages, answer->numa->node_count);
}

static void answer_summary(Answer *answer)
{
    json_begin_object(answer->json, NULL);
    write_stats(answer->json, "metrics", &answer->numa->total);
    if (answer->numa->sampling.frequency > 0) {
        json_string(answer->json, "accessUnit", "samples of CPU time");
        json_uint(answer->json, "samplesWithoutAddress", answer->numa->sampling.without_address);
    }
    json_end_object(answer->json);
}

static void answer_matrix(Answer *answer)
{
    size_t nodes = answer->numa->node_count;
    json_begin_object(answer->json, NULL);
    for (size_t row = 0; row <= nodes; row++) {
        char key[MAX_KEY];
        g_snprintf(key, sizeof key, "%d", (int)row - 1);
        write_counts(answer->json, key, answer->numa->matrix + row * nodes, nodes);
    }
    json_end_object(answer->json);
}

static void answer_distances(Answer *answer)
{
    const GArray *distances = answer->numa->distances;
    write_counts(answer->json, NULL, (const uint64_t *)distances->data, distances->len);
}

static void write_functions(Answer *answer, bool with_binaries)
{
    const GArray *functions = answer->queries->index->functions;
    json_begin_object(answer->json, NULL);
    for (size_t i = 0; i < functions->len; i++) {
        const NumaSum *sum = &g_array_index(functions, NumaSum, i);
        begin_pair(answer->json, sum->first->function, sum);
        json_string(answer->json, "file", with_binaries ? sum->first->binary : sum->first->file);
        json_end_object(answer->json);
    }
    json_end_object(answer->json);
}

static void answer_functions(Answer *answer)
{
    write_functions(answer, false);
}

static void answer_binary_functions(Answer *answer)
{
    write_functions(answer, true);
}

static void answer_line_stats(Answer *answer)
{
    const NumaIndex *index = answer->queries->index;
    g_autofree char *path = numa_normalise_path(answer->arguments[0]);
    const GArray *lines = g_hash_table_lookup(index->files, path);
    json_begin_object(answer->json, NULL);
    for (size_t i = 0; lines && i < lines->len; i++) {
        const NumaSum *sum =
            &g_array_index(index->lines, NumaSum, g_array_index(lines, uint32_t, i));
        char key[MAX_KEY] = NUMA_UNKNOWN;
        if (sum->first->has_line)
            g_snprintf(key, sizeof key, "%u", sum->first->line);
        begin_pair(answer->json, key, sum);
        json_string(answer->json, "func", sum->first->function);
        json_end_object(answer->json);
    }
    json_end_object(answer->json);
}

bool numa_has_file(const NumaQueries *queries, const char *path)
{
    g_autofree char *normal = numa_normalise_path(path);
    return g_hash_table_contains(queries->index->file_names, normal);
}

bool numa_has_binary(const NumaQueries *queries, const char *path)
{
    g_autofree char *normal = numa_normalise_path(path);
    return g_hash_table_contains(queries->index->binary_names, normal);
}

static void answer_has_file(Answer *answer)
{
    json_bool(answer->json, NULL, numa_has_file(answer->queries, answer->arguments[0]));
}

static void answer_has_binary(Answer *answer)
{
    json_bool(answer->json, NULL, numa_has_binary(answer->queries, answer->arguments[0]));
}

static void answer_source(Answer *answer)
{
    const char *path = answer->arguments[0];
    if (!numa_has_file(answer->queries, path)) {
        set_error(&answer->error, ERROR_NOT_FOUND, "the profile names no source file %s", path);
        return;
    }
    g_autofree char *text = source_read(answer->queries->options.sources, path, &answer->error);
    json_string(answer->json, NULL, text);
}

static const Query all_queries[] = {
    {"getFileName", "", 0, 0, answer_file_name},
    {"getInfos", "", 0, 0, answer_infos},
    {"getNumaTopo", "", 0, 0, answer_topology},
    {"getNumaNodes", "", 0, 0, answer_node_count},
    {"getThreadInfos", "", 0, 0, answer_threads},
    {"getNumaPageStats", "", 0, 0, answer_pages},
    {"getProcessSummary", "", 0, 0, answer_summary},
    {"getProcessAccessMatrix", "", 0, 0, answer_matrix},
    {"getProcessDistanceCnt", "", 0, 0, answer_distances},
    {"getFuncList", "", 0, 0, answer_functions},
    {"getAsmFuncList", "", 0, 0, answer_binary_functions},
    {"getFileStats", " SOURCE", 1, 1, answer_line_stats},
    {"getSource", " SOURCE", 1, 1, answer_source},
    {"hasFile", " SOURCE", 1, 1, answer_has_file},
    {"hasBinary", " BINARY", 1, 1, answer_has_binary},
    {"getSoRelativeAddr", " ADDRESS", 1, 1, answer_relative_address},
    {"getOneAddrOfSymbol", " BINARY FUNCTION", 2, 2, answer_address_of_symbol},
    {"loadBinaryDesass", " BINARY [PATH] FUNCTION", 2, 3, answer_disassembly},
    {"loadBinaryDesassMap", " BINARY [PATH] FUNCTION", 2, 3, answer_disassembly_map},
    {"getAsmFileStats", " BINARY [PATH] FUNCTION", 2, 3, answer_instruction_stats},
};

static const Query *find_query(const char *name, unsigned argument_count, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(all_queries); i++) {
        const Query *query = &all_queries[i];
        if (g_ascii_strcasecmp(query->name, name) != 0)
            continue;
        if (argument_count >= query->fewest_arguments && argument_count <= query->most_arguments)
            return query;
        set_error(error, ERROR_USAGE, "%s takes%s", query->name,
                  *query->usage ? query->usage : " no arguments");
        return NULL;
    }
    set_error(error, ERROR_USAGE, "there is no query '%s'; --help lists them", name);
    return NULL;
}

char *numa_query(NumaQueries *queries, const char *name, const char *const *arguments,
                 GError **error)
{
    const Query *query = find_query(name, arguments ? g_strv_length((char **)arguments) : 0, error);
    if (!query)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    Answer answer = {queries, queries->numa, arguments, json_new(text)};
    query->answer(&answer);
    json_free(answer.json);
    if (answer.error) {
        g_propagate_error(error, answer.error);
        return NULL;
    }
    return g_strchomp(g_string_free(g_steal_pointer(&text), FALSE));
}

NumaQueries *numa_queries_new(const NumaProfile *numa, const NumaQueryOptions *options)
{
    static const SourceOptions no_sources = {0};
    NumaQueries *queries = g_new(NumaQueries, 1);
    *queries = (NumaQueries){numa, *options, numa_index_new(numa),
                             symbolizer_new(&(SymbolizerOptions){.monitor = options->monitor})};
    if (!options->sources)
        queries->options.sources = &no_sources;
    return queries;
}

void numa_queries_free(NumaQueries *queries)
{
    numa_index_free(queries->index);
    symbolizer_free(queries->symbolizer);
    g_free(queries);
}
