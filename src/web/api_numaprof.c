/* The routes of numaprof's own web server, with its answers. */
#include "web/numa_cache.h"

static bool answer_query(Request *request, const char *first, const char *second, GError **error)
{
    CachedNuma *cached = request_numa(request, error);
    return cached && cached_numa_answer(cached, request->json, NULL, request->route->detail, first,
                                        second, error);
}

static bool answer_plain_query(Request *request, GError **error)
{
    return answer_query(request, NULL, NULL, error);
}

/* The path that ends the URL. Browsers would resolve . and .., so these come as {.} and {..}. */
static char *path_of(Request *request, bool (*is_named)(const NumaQueries *, const char *))
{
    g_autoptr(GString) relative = g_string_new(request->tail);
    g_string_replace(relative, "{..}", "..", 0);
    g_string_replace(relative, "{.}", ".", 0);
    g_autofree char *absolute = g_strconcat("/", relative->str, NULL);
    /* An absolute path loses its first slash, so only the profile can tell which is meant. */
    const CachedNuma *cached = request_numa(request, NULL);
    bool is_relative = cached && is_named(cached->queries, relative->str) &&
                       (strstr(request->route->path, "no-path") || *request->tail == '{' ||
                        !is_named(cached->queries, absolute));
    return g_strdup(is_relative ? relative->str : absolute);
}

static bool answer_file_stats(Request *request, GError **error)
{
    g_autofree char *path = path_of(request, numa_has_file);
    return answer_query(request, path, NULL, error);
}

static bool answer_file(Request *request, GError **error)
{
    CachedNuma *cached = request_numa(request, error);
    g_autofree char *path = path_of(request, numa_has_file);
    request->text = cached ? cached_numa_source(cached, path, error) : NULL;
    return request->text != NULL;
}

static bool check_function(const Request *request, GError **error)
{
    return request_text(request, "func") || fail(error, ERROR_USAGE, "give the function as func");
}

static bool answer_listing_stats(Request *request, GError **error)
{
    g_autofree char *binary = path_of(request, numa_has_binary);
    return check_function(request, error) &&
           answer_query(request, binary, request_text(request, "func"), error);
}

static bool answer_listing(Request *request, GError **error)
{
    CachedNuma *cached = request_numa(request, error);
    if (!cached || !check_function(request, error))
        return false;
    g_autofree char *binary = path_of(request, numa_has_binary);
    if (!numa_has_binary(cached->queries, binary))
        return fail(error, ERROR_NOT_FOUND, "the profile names no binary %s", binary);
    request->text = numa_disassemble(cached->queries, binary, request_text(request, "func"), error);
    return request->text != NULL;
}

static const Route routes[] = {
    {"/api/index/infos.json", true, answer_plain_query, "getInfos"},
    {"/api/index/numa-topo.json", true, answer_plain_query, "getNumaTopo"},
    {"/api/index/process-summary.json", true, answer_plain_query, "getProcessSummary"},
    {"/api/index/process-access-matrix.json", true, answer_plain_query, "getProcessAccessMatrix"},
    {"/api/index/process-distance-cnt.json", true, answer_plain_query, "getProcessDistanceCnt"},
    {"/api/index/numa-page-stats.json", true, answer_plain_query, "getNumaPageStats"},
    {"/api/threads/infos.json", true, answer_plain_query, "getThreadInfos"},
    {"/api/details/threads.json", true, answer_plain_query, "getThreadInfos"},
    {"/api/sources/functions.json", true, answer_plain_query, "getFuncList"},
    {"/api/asm/functions.json", true, answer_plain_query, "getAsmFuncList"},
    {"/api/sources/file-stats/", true, answer_file_stats, "getFileStats"},
    {"/api/sources/no-path-file-stats/", true, answer_file_stats, "getFileStats"},
    {"/api/sources/file/", true, answer_file},
    {"/api/sources/no-path-file/", true, answer_file},
    {"/api/asm/file-stats/", true, answer_listing_stats, "getAsmFileStats"},
    {"/api/asm/file/", true, answer_listing},
    {0},
};
REGISTER_ROUTES(routes);
