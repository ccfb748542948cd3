#include "views/numa/query.h"

#include "views/numa/query_code.h"

enum { MAX_KEY = sizeof "-9223372036854775808" };

typedef struct {
    const char *name;
    const char *usage;
    unsigned fewest_arguments;
    unsigned most_arguments;
    void (*answer)(QueryCall *call);
} Query;

static void answer_file_name(QueryCall *call)
{
    const char *path = call->queries->options.file_name;
    g_autofree char *name = path ? g_path_get_basename(path) : NULL;
    json_string(call->json, NULL, name);
}

static void answer_infos(QueryCall *call)
{
    json_raw(call->json, NULL, call->numa->infos);
}

static void answer_topology(QueryCall *call)
{
    json_raw(call->json, NULL, call->numa->topology);
}

static void answer_threads(QueryCall *call)
{
    json_raw(call->json, NULL, call->numa->thread_infos);
}

static void answer_node_count(QueryCall *call)
{
    json_uint(call->json, NULL, call->numa->node_count);
}

static void answer_pages(QueryCall *call)
{
    json_uints(call->json, NULL, call->numa->peak_pages, call->numa->node_count);
}

static void answer_summary(QueryCall *call)
{
    json_begin_object(call->json, NULL);
    numa_write_stats(call->json, "metrics", &call->numa->total);
    if (call->numa->sampling.frequency > 0) {
        json_string(call->json, "accessUnit", "samples of CPU time");
        json_uint(call->json, "samplesWithoutAddress", call->numa->sampling.without_address);
    }
    json_end_object(call->json);
}

static void answer_matrix(QueryCall *call)
{
    size_t nodes = call->numa->node_count;
    json_begin_object(call->json, NULL);
    for (size_t row = 0; row <= nodes; row++) {
        char key[MAX_KEY];
        g_snprintf(key, sizeof key, "%d", (int)row - 1);
        json_uints(call->json, key, call->numa->matrix + row * nodes, nodes);
    }
    json_end_object(call->json);
}

static void answer_distances(QueryCall *call)
{
    const GArray *distances = call->numa->distances;
    json_uints(call->json, NULL, (const uint64_t *)distances->data, distances->len);
}

static void write_functions(QueryCall *call, bool with_binaries)
{
    const GArray *functions = call->queries->index->functions;
    json_begin_object(call->json, NULL);
    for (size_t i = 0; i < functions->len; i++) {
        const NumaSum *sum = &g_array_index(functions, NumaSum, i);
        numa_begin_pair(call->json, sum->first->function, sum);
        json_string(call->json, "file", with_binaries ? sum->first->binary : sum->first->file);
        json_end_object(call->json);
    }
    json_end_object(call->json);
}

static void answer_functions(QueryCall *call)
{
    write_functions(call, false);
}

static void answer_binary_functions(QueryCall *call)
{
    write_functions(call, true);
}

static void answer_line_stats(QueryCall *call)
{
    numa_write_lines(call->json, NULL, call->queries->index, call->arguments[0], NULL);
}

const NumaIndex *numa_queries_index(const NumaQueries *queries)
{
    return queries->index;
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

static void answer_has_file(QueryCall *call)
{
    json_bool(call->json, NULL, numa_has_file(call->queries, call->arguments[0]));
}

static void answer_has_binary(QueryCall *call)
{
    json_bool(call->json, NULL, numa_has_binary(call->queries, call->arguments[0]));
}

char *numa_source(const NumaQueries *queries, const char *path, GError **error)
{
    /* What is read must be what was checked: through a symlink, ".." would lead elsewhere. */
    g_autofree char *normal = numa_normalise_path(path);
    const NumaProfile *numa = queries->numa;
    uint32_t index = 0;
    while (index < numa->symbols->len && !g_str_equal(numa_symbol(numa, index)->file, normal))
        index++;
    if (index == numa->symbols->len || g_str_equal(normal, NUMA_UNKNOWN)) {
        set_error(error, ERROR_NOT_FOUND, "the profile names no source file %s", path);
        return NULL;
    }
    g_autoptr(Profile) place = numa_profile_of_symbol(numa, index);
    return source_read(queries->options.sources, normal,
                       &(BuiltCode){queries->symbolizer, place, 0}, error);
}

static void answer_source(QueryCall *call)
{
    g_autofree char *text = numa_source(call->queries, call->arguments[0], &call->error);
    json_string(call->json, NULL, text);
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
    QueryCall call = {queries, queries->numa, arguments, json_new(text)};
    query->answer(&call);
    json_free(call.json);
    if (call.error) {
        g_propagate_error(error, call.error);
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
