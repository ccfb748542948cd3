#include "formats/numaprof/parser.h"

static const char *const kind_names[] = {
    [NODE_NUMBER] = "a number",
    [NODE_STRING] = "a string",
    [NODE_ARRAY] = "a list",
    [NODE_OBJECT] = "an object",
};

void parser_refuse(Parser *parser, const Node *node, const char *format, ...)
{
    if (parser->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = node_tree_path(parser->tree, node);
    set_error(&parser->error, ERROR_CORRUPT, "%s: %s", path, problem);
}

const Node *parser_expect(Parser *parser, const Node *node, NodeKind kind)
{
    if (node && node->kind != kind)
        parser_refuse(parser, node, "expected %s", kind_names[kind]);
    return parser->error ? NULL : node;
}

const Node *parser_optional(Parser *parser, const Node *object, const char *key, NodeKind kind)
{
    return parser_expect(parser, node_member(parser_expect(parser, object, NODE_OBJECT), key),
                         kind);
}

const Node *parser_require(Parser *parser, const Node *object, const char *key, NodeKind kind)
{
    const Node *member = parser_optional(parser, object, key, kind);
    if (object && !member)
        parser_refuse(parser, object, "the key '%s' is missing", key);
    return member;
}

uint64_t parser_count(Parser *parser, const Node *node)
{
    uint64_t count = 0;
    if (parser_expect(parser, node, NODE_NUMBER) &&
        !g_ascii_string_to_unsigned(node->text, 10, 0, UINT64_MAX, &count, NULL))
        parser_refuse(parser, node, "%.40s is not a whole number of at most 64 bits", node->text);
    return count;
}

int64_t parser_index(Parser *parser, const Node *node, size_t limit)
{
    int64_t index = -1;
    if (parser_expect(parser, node, NODE_NUMBER) &&
        !g_ascii_string_to_signed(node->text, 10, -1, (int64_t)limit - 1, &index, NULL))
        parser_refuse(parser, node, "%.40s is out of range; there are %zu", node->text, limit);
    return index;
}

uint64_t parser_address(Parser *parser, const Node *node, const char *text)
{
    uint64_t address = 0;
    if (!g_str_equal(text, "(nil)") &&
        (g_ascii_strncasecmp(text, "0x", 2) != 0 ||
         !g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &address, NULL)))
        parser_refuse(parser, node, "'%.40s' is not an address such as 0x4005d0", text);
    return address;
}

NumaStats parser_stats(Parser *parser, const Node *node)
{
    NumaStats stats = {0};
    node = parser_expect(parser, node, NODE_OBJECT);
    FOR_EACH_CHILD (member, node) {
        size_t metric = 0;
        while (metric < NUMA_METRICS && !g_str_equal(member->key, numa_metric_names[metric]))
            metric++;
        if (metric == NUMA_METRICS && g_str_equal(member->key, "mcdramAccess")) {
            metric = NUMA_REMOTE_MCDRAM;
            parser->has_old_mcdram = true;
        }
        if (metric == NUMA_METRICS)
            parser->strange_metric = member->key;
        else
            stats.of[metric] = saturating_add(stats.of[metric], parser_count(parser, member));
    }
    return stats;
}
