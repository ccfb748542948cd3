#include "web/numa_state.h"

#include "web/loaded.h"

static void numa_state_free(void *item)
{
    NumaState *state = item;
    g_clear_pointer(&state->index, numa_index_free);
    numa_queries_free(state->queries);
    numa_profile_free(state->numa);
    g_free(state->report);
    g_free(state);
}

NumaState *numa_state_of(Request *request, GError **error)
{
    if (!request->site->options.profile && !request_text(request, "id")) {
        set_error(error, ERROR_USAGE, "give the id of a profile; /api/v1/numa-profiles lists them");
        return NULL;
    }
    Loaded *loaded = loaded_get(request, NEEDS_NAMES, error);
    if (!loaded || loaded->extra)
        return loaded ? loaded->extra : NULL;
    if (!profile_part(loaded->profile, NUMA_PART)) {
        set_error(error, ERROR_NOT_FOUND, "this is no NUMA profile; 'numa record' makes one");
        return NULL;
    }
    NumaProfile *numa = numa_of_profile(loaded->profile, &request->monitor, error);
    if (!numa)
        return NULL;
    NumaState *state = g_new0(NumaState, 1);
    state->numa = numa;
    state->queries =
        numa_queries_new(numa, &(NumaQueryOptions){.sources = &request->site->sources});
    loaded->extra = state;
    loaded->free_extra = numa_state_free;
    return state;
}

bool numa_state_answer(const NumaState *state, Json *json, const char *key, const char *query,
                       const char *first, const char *second, GError **error)
{
    g_autofree char *answer =
        numa_query(state->queries, query, (const char *[]){first, second, NULL}, error);
    if (answer)
        json_raw(json, key, answer);
    return answer != NULL;
}

char *numa_state_source(const NumaState *state, const Request *request, const char *path,
                        GError **error)
{
    /* What is read must be what was checked: through a symlink, ".." would lead elsewhere. */
    g_autofree char *normal = numa_normalise_path(path);
    if (numa_has_file(state->queries, normal) && !g_str_equal(normal, NUMA_UNKNOWN))
        return source_read(&request->site->sources, normal, error);
    set_error(error, ERROR_NOT_FOUND, "the profile names no source file %s", path);
    return NULL;
}
