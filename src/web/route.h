/* What the routes share. A route is added by registering it, in a file of its topic. */
#pragma once

#include "base/json.h"
#include "base/registry.h"
#include "store/profiles.h"
#include "views/cells.h"
#include "web/site.h"

#include <pthread.h>

/* A list is whole when `limit` is 0. */
enum { MOST_ROWS = 1 << 30 };

struct Site {
    SiteOptions options;
    SourceOptions sources;
    pthread_mutex_t lock; /* of the profiles, the symbolizer and the cache */
    GQueue cache;         /* see profile_cache.h */
};

typedef struct Route Route;

typedef struct {
    Site *site;
    const Route *route;
    const char *tail; /* what follows a route that ends with a slash */
    GHashTable *parameters;
    Monitor monitor; /* cancels when the time is up */
    Store *store;    /* see request_store() */
    Json *json;      /* writes the answer */
    bool is_cut;     /* see request_write_left_out() */
    char *text;      /* set this instead, for an answer in plain text */
} Request;

struct Route {
    const char *path;
    bool uses_profiles; /* so it holds the site's lock */
    bool (*answer)(Request *request, GError **error);
    const char *detail; /* for an `answer` that serves several routes */
};

/* `routes` is an array that ends with a zeroed entry. */
#define REGISTER_ROUTES(routes) REGISTRY_ADD(web_routes, routes)

/* NULL if it is absent or empty. */
const char *request_text(const Request *request, const char *name);
bool request_flag(const Request *request, const char *name);

/* These leave the value as it is when the parameter is absent. A `limit` of 0 becomes `most`. */
bool request_limit(const Request *request, uint64_t most, uint64_t *limit, GError **error);
bool request_number(const Request *request, const char *name, uint64_t most, uint64_t *number,
                    GError **error);

/* The range, host and service. `prefix` goes before "since" and "until". */
bool request_history_query(const Request *request, const char *prefix, HistoryQuery *query,
                           GError **error);

/* The store, opened for this request. A site that shows a file has none. */
Store *request_store(Request *request, GError **error);

/* The member "left_out": how many rows lie past the limit. */
void request_write_left_out(Request *request, size_t left_out);

/* Answers with the rows under `key`, and frees the table. False if it is NULL. */
bool request_answer_rows(Request *request, const char *key, Table *table);
