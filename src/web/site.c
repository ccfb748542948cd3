#include "web/site.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "formats/numaprof/numaprof.h"
#include "web/profile_cache.h"

#include <sys/timerfd.h>

REGISTRY_DECLARE(web_routes);

#define JSON_TYPE "application/json"

Site *site_new(const SiteOptions *options)
{
    Site *site = g_new0(Site, 1);
    site->options = *options;
    if (options->sources)
        site->sources = source_options_confined(options->sources);
    site->sources.is_confined = true;
    pthread_mutex_init(&site->lock, NULL);
    return site;
}

void site_free(Site *site)
{
    profile_cache_clear(site);
    source_options_clear(&site->sources);
    pthread_mutex_destroy(&site->lock);
    g_free(site);
}

void answer_clear(Answer *answer)
{
    if (answer->body)
        g_string_free(g_steal_pointer(&answer->body), TRUE);
}

Answer answer_error(HttpStatus status, const char *message)
{
    Answer answer = {status, JSON_TYPE, g_string_new(NULL)};
    g_autoptr(Json) json = json_new(answer.body);
    json_begin_object(json, NULL);
    json_string(json, "error", message);
    json_end_object(json);
    return answer;
}

static const Route *find_route(const char *path)
{
    REGISTRY_FOREACH (web_routes, entry) {
        for (const Route *route = *entry; route->path; route++) {
            if (g_str_has_suffix(route->path, "/") ? g_str_has_prefix(path, route->path)
                                                   : g_str_equal(path, route->path))
                return route;
        }
    }
    return NULL;
}

static Answer answer_failure(const GError *error)
{
    switch ((ErrorCode)error->code) {
    case ERROR_USAGE:
        return answer_error(HTTP_BAD_REQUEST, error->message);
    case ERROR_NOT_FOUND:
        return answer_error(HTTP_NOT_FOUND, error->message);
    case ERROR_DENIED:
        return answer_error(HTTP_FORBIDDEN, error->message);
    case ERROR_CANCELLED:
        return answer_error(HTTP_UNAVAILABLE, "this took too long; choose a shorter range");
    default:
        return answer_error(HTTP_FAILED, error->message);
    }
}

static bool run_route(const Route *route, Request *request, GError **error)
{
    if (!route->uses_profiles)
        return route->answer(request, error);
    struct timespec deadline = {clock_ns(CLOCK_REALTIME) / NS_PER_SECOND + SITE_SECONDS_PER_ANSWER};
    if (pthread_mutex_timedlock(&request->site->lock, &deadline) != 0)
        return fail(error, ERROR_CANCELLED, "busy");
    bool done = route->answer(request, error);
    profile_cache_trim(request->site);
    pthread_mutex_unlock(&request->site->lock);
    return done;
}

Answer site_answer(Site *site, const char *path, GHashTable *parameters)
{
    const Route *route = find_route(path);
    if (!route)
        return answer_error(HTTP_NOT_FOUND, "there is no such route");
    AUTO_FD int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = SITE_SECONDS_PER_ANSWER},
                    NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(Json) json = json_new(body);
    Request request = {
        site, route, path + strlen(route->path), parameters, {.cancel_fd = timer}, .json = json};
    g_autoptr(GError) error = NULL;
    bool done = run_route(route, &request, &error);
    g_clear_pointer(&request.store, store_free);
    g_autofree char *text = request.text;
    if (!done)
        return answer_failure(error);
    if (text)
        return (Answer){HTTP_OK, "text/plain; charset=utf-8", g_string_new(text)};
    return (Answer){HTTP_OK, JSON_TYPE, g_steal_pointer(&body), request.is_cut};
}

static bool answer_site(Request *request, GError **error G_GNUC_UNUSED)
{
    const SiteOptions *options = &request->site->options;
    json_begin_object(request->json, NULL);
    json_string(request->json, "version", PERFSMITH_VERSION);
    json_string(request->json, "title", options->title);
    json_string(request->json, "selection", options->selection);
    json_string(request->json, "store", options->store ? options->title : NULL);
    json_bool(request->json, "is_inlined", options->inlined);
    json_string(request->json, "shows", options->profile ? "file" : "store");
    json_bool(request->json, "has_numa",
              options->profile && profile_part(options->profile, NUMA_PART));
    json_bool(request->json, "has_baseline", options->baseline != NULL);
    json_end_object(request->json);
    return true;
}

static const Route routes[] = {
    {"/api/v1/site", false, answer_site},
    {0},
};
REGISTER_ROUTES(routes);
