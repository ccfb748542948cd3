#include "formats/numaprof/parser.h"
#include "formats/text_file.h"

enum { NEWEST_VERSION = 2, MAX_DISTANCES = 258, MAX_FREQUENCY = 1000000 };

static const char *optional_text(Parser *parser, const Node *object, const char *key)
{
    const Node *node = node_member(object, key);
    bool is_text = node && node->kind == NODE_STRING;
    return is_text ? g_string_chunk_insert(parser->numa->strings, node->text) : NULL;
}

static void parse_sampling(Parser *parser, const Node *node)
{
    parser->numa->sampling = (NumaSampling){
        .frequency = document_count(&parser->json, node_member(node, "frequency")),
        .samples = document_count(&parser->json, node_member(node, "samples")),
        .without_address = document_count(&parser->json, node_member(node, "withoutAddress")),
        .without_node = document_count(&parser->json, node_member(node, "withoutNode")),
        .on_stack = document_count(&parser->json, node_member(node, "onStack")),
        .lost_records = document_count(&parser->json, node_member(node, "lostRecords")),
        .lost_allocations = document_count(&parser->json, node_member(node, "lostAllocations")),
    };
    if (parser->numa->sampling.frequency > MAX_FREQUENCY)
        document_refuse(&parser->json, node, "the frequency is above %d", MAX_FREQUENCY);
}

static void parse_infos(Parser *parser, const Node *root)
{
    const Node *infos = document_require(&parser->json, root, "infos", NODE_OBJECT);
    const Node *version = document_require(&parser->json, infos, "formatVersion", NODE_NUMBER);
    if (!version)
        return;
    if (!g_ascii_string_to_unsigned(version->text, 10, 1, NEWEST_VERSION, NULL, NULL)) {
        set_error(&parser->json.error, ERROR_UNSUPPORTED,
                  "infos.formatVersion is %.40s, and only versions 1 and 2 can be read",
                  version->text);
        return;
    }
    parser->numa->infos = node_text(infos);
    parser->numa->command = optional_text(parser, infos, "command");
    parser->numa->host = optional_text(parser, infos, "hostname");
    parser->numa->date = optional_text(parser, infos, "date");
    parse_sampling(parser, document_optional(&parser->json, infos, "sampling", NODE_OBJECT));
}

/* Adds a list with one count for each node to `sums`, unless that is NULL. */
static void add_by_node(Parser *parser, const Node *list, uint64_t *sums)
{
    size_t nodes = parser->numa->node_count;
    if (document_expect(&parser->json, list, NODE_ARRAY) && node_length(list) != nodes)
        document_refuse(&parser->json, list, "%zu values for %zu nodes", node_length(list), nodes);
    if (parser->json.error || !sums)
        return;
    FOR_EACH_CHILD (count, list) {
        *sums = saturating_add(*sums, document_count(&parser->json, count));
        sums++;
    }
}

static int64_t node_of_key(Parser *parser, const Node *member, int64_t lowest)
{
    int64_t node = 0;
    size_t nodes = parser->numa->node_count;
    if (!g_ascii_string_to_signed(member->key, 10, lowest, (int64_t)nodes - 1, &node, NULL))
        document_refuse(&parser->json, member, "no such node; there are %zu", nodes);
    return node;
}

static void parse_topology(Parser *parser, const Node *root)
{
    NumaProfile *numa = parser->numa;
    const Node *topology = document_require(&parser->json, root, "topo", NODE_OBJECT);
    numa->node_count = node_length(topology);
    if (topology && (numa->node_count == 0 || numa->node_count > NUMA_MAX_NODES))
        document_refuse(&parser->json, topology, "%zu nodes; a machine has from 1 to %d",
                        numa->node_count, NUMA_MAX_NODES);
    if (parser->json.error)
        return;
    FOR_EACH_CHILD (node, topology) {
        node_of_key(parser, node, 0);
        add_by_node(parser, document_optional(&parser->json, node, "distance", NODE_ARRAY), NULL);
    }
    numa->topology = node_text(topology);
    numa->matrix = g_new0(uint64_t, (numa->node_count + 1) * numa->node_count);
    numa->peak_pages = g_new0(uint64_t, numa->node_count);
    const Node *process = document_require(&parser->json, root, "process", NODE_OBJECT);
    add_by_node(parser, document_require(&parser->json, process, "maxAllocatedPages", NODE_ARRAY),
                numa->peak_pages);
}

static void add_distances(Parser *parser, const Node *list)
{
    GArray *sums = parser->numa->distances;
    if (node_length(list) > MAX_DISTANCES) {
        document_refuse(&parser->json, list, "more than %d distances", MAX_DISTANCES);
        return;
    }
    g_array_set_size(sums, MAX(sums->len, node_length(list)));
    uint64_t *sum = (uint64_t *)sums->data;
    FOR_EACH_CHILD (count, list) {
        *sum = saturating_add(*sum, document_count(&parser->json, count));
        sum++;
    }
}

static void parse_thread(Parser *parser, const Node *node)
{
    NumaProfile *numa = parser->numa;
    NumaThread thread = {
        parser_stats(parser, document_require(&parser->json, node, "stats", NODE_OBJECT))};
    thread.node = (int)document_index(&parser->json, node_member(node, "numa"), numa->node_count);
    g_array_append_val(numa->threads, thread);
    numa_stats_add(&numa->total, &thread.stats);
    const Node *matrix = document_require(&parser->json, node, "accessMatrix", NODE_OBJECT);
    FOR_EACH_CHILD (row, matrix)
        add_by_node(parser, row,
                    numa->matrix + (node_of_key(parser, row, -1) + 1) * numa->node_count);
    add_distances(parser, document_optional(&parser->json, node, "distanceCnt", NODE_ARRAY));
}

static void parse_root(Parser *parser, const Node *root)
{
    parse_infos(parser, root);
    parse_topology(parser, root);
    const Node *threads = document_require(&parser->json, root, "threads", NODE_ARRAY);
    FOR_EACH_CHILD (thread, threads)
        parse_thread(parser, thread);
    if (threads)
        parser->numa->thread_infos = node_text(threads);
    parse_code(parser, root);
}

/* numaprof escapes nothing but quotes, so a backslash or a tab in a name breaks its JSON. */
static GString *escape_strings(const char *text, size_t size)
{
    GString *out = g_string_sized_new(size);
    bool is_in_string = false;
    for (size_t i = 0; i < size; i++) {
        if (is_in_string && text[i] == '\\') {
            bool escapes_quote = i + 1 < size && text[i + 1] == '"';
            g_string_append(out, escapes_quote ? "\\\"" : "\\\\");
            i += escapes_quote;
        } else if (is_in_string && g_ascii_iscntrl(text[i])) {
            g_string_append_printf(out, "\\u%04x", text[i]);
        } else {
            is_in_string ^= text[i] == '"';
            g_string_append_c(out, text[i]);
        }
    }
    return out;
}

static NodeTree *parse_json(GBytes *content, GError **error)
{
    g_autoptr(GBytes) plain = text_file_decode(content, &(bool){false}, error);
    if (!plain)
        return NULL;
    size_t size;
    const char *text = g_bytes_get_data(plain, &size) ?: "";
    g_autoptr(GError) cause = NULL;
    NodeTree *tree = node_tree_parse(text, size, &cause);
    if (error_is(cause, ERROR_CORRUPT) && strstr(cause->message, "lexical")) {
        g_autoptr(GString) escaped = escape_strings(text, size);
        tree = node_tree_parse(escaped->str, escaped->len, NULL);
    }
    if (!tree)
        g_propagate_error(error, g_steal_pointer(&cause));
    return tree;
}

bool numa_recognise(GBytes *content)
{
    g_autofree char *start = text_file_start(content);
    /* A tool that sorts the keys puts "allocs" first. */
    return json_start_has_key(start, "infos") || json_start_has_key(start, "allocs");
}

static NumaProfile *numa_profile_new(void)
{
    NumaProfile *numa = g_new0(NumaProfile, 1);
    numa->distances = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    numa->threads = g_array_new(FALSE, FALSE, sizeof(NumaThread));
    numa->symbols = g_array_new(FALSE, FALSE, sizeof(NumaSymbol));
    for (size_t side = 0; side < NUMA_SIDES; side++)
        numa->entries[side] = g_array_new(FALSE, FALSE, sizeof(NumaEntry));
    numa->unrecovered = g_array_new(FALSE, FALSE, sizeof(NumaUnrecovered));
    numa->mappings = g_array_new(FALSE, FALSE, sizeof(NumaMapping));
    numa->build_ids = g_hash_table_new(g_str_hash, g_str_equal);
    numa->strings = g_string_chunk_new(1 << 14);
    return numa;
}

void numa_profile_free(NumaProfile *numa)
{
    g_free(numa->infos);
    g_free(numa->topology);
    g_free(numa->thread_infos);
    g_free(numa->peak_pages);
    g_free(numa->matrix);
    g_array_unref(numa->distances);
    g_array_unref(numa->threads);
    g_array_unref(numa->symbols);
    for (size_t side = 0; side < NUMA_SIDES; side++)
        g_array_unref(numa->entries[side]);
    g_array_unref(numa->unrecovered);
    g_array_unref(numa->mappings);
    g_hash_table_unref(numa->build_ids);
    g_string_chunk_free(numa->strings);
    g_free(numa);
}

NumaProfile *numa_parse(GBytes *content, const Monitor *monitor, GError **error)
{
    g_autoptr(NodeTree) tree = parse_json(content, error);
    if (!tree)
        return NULL;
    g_autoptr(NumaProfile) numa = numa_profile_new();
    Parser parser = {
        {tree}, numa, .unknown = g_string_chunk_insert_const(numa->strings, NUMA_UNKNOWN)};
    parse_root(&parser, node_tree_root(tree));
    id_table_clear(&parser.symbol_index);
    if (!document_is_sound(&parser.json, error))
        return NULL;
    if (parser.has_old_mcdram)
        monitor_warn(monitor, "numaprof 1.0.0 does not tell local from remote MCDRAM accesses; "
                              "all are under remoteMcdramAccess");
    if (parser.strange_metric)
        monitor_warn(monitor, "left out the unknown metric '%.80s'", parser.strange_metric);
    return g_steal_pointer(&numa);
}

NumaProfile *numa_of_profile(const Profile *profile, const Monitor *monitor, GError **error)
{
    GBytes *content = profile_part(profile, NUMA_PART);
    if (content)
        return numa_parse(content, monitor, error);
    set_error(error, ERROR_UNSUPPORTED,
              "it holds no NUMA data; `perfsmith numa record` makes some");
    return NULL;
}
