#include "views/numa/query.h"
#include "views/numa/report_output.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    g_autoptr(NumaProfile) numa = numa_parse(content, NULL, NULL);
    if (!numa)
        return 0;
    profile_free(numa_to_profile(numa, content));
    g_autoptr(NumaQueries) queries = numa_queries_new(numa, &(NumaQueryOptions){0});
    g_free(numa_query(queries, "getFuncList", NULL, NULL));
    g_autoptr(NumaReport) report = numa_report_new(numa);
    g_autoptr(GString) out = g_string_new(NULL);
    numa_report_render(report, FORMAT_TABLE, 0, out);
    return 0;
}
