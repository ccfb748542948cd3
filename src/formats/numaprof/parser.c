#include "formats/numaprof/parser.h"

uint64_t parser_address(Parser *parser, const Node *node, const char *text)
{
    uint64_t address = 0;
    if (!g_str_equal(text, "(nil)") &&
        (g_ascii_strncasecmp(text, "0x", 2) != 0 ||
         !g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &address, NULL)))
        document_refuse(&parser->json, node, "'%.40s' is not an address such as 0x4005d0", text);
    return address;
}

NumaStats parser_stats(Parser *parser, const Node *node)
{
    NumaStats stats = {0};
    node = document_expect(&parser->json, node, NODE_OBJECT);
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
            stats.of[metric] =
                saturating_add(stats.of[metric], document_count(&parser->json, member));
    }
    return stats;
}
