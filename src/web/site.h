/*
 * What the pages show, as answers to paths: the JSON API of docs/web.md, without HTTP. The server
 * and the one-file report both ask here. Nothing is ever changed. Any thread may ask.
 */
#pragma once

#include "symbols/symbolizer.h"
#include "views/source_cache.h"
#include "web/warning_log.h"

/* All of these are borrowed. */
typedef struct {
    const char *title;
    const char *selection; /* the options that `profile` was read with; or NULL */
    Profile *profile;      /* named; NULL shows the store instead */
    Profile *baseline;     /* to compare `profile` with; or NULL */
    const char *store;     /* its location; NULL for the default */
    bool inlined;          /* show the inlined frames that the profiles have, unasked */
    Symbolizer *symbolizer;
    const SourceOptions *sources; /* the site confines them; NULL: show no source */
    SourceCache *source_cache;    /* NULL: read sources anew for each answer */
    WarningLog *warnings;         /* of the symbolizer, and of reading `profile`; or NULL */
} SiteOptions;

typedef struct Site Site;

Site *site_new(const SiteOptions *options);
void site_free(Site *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)

typedef enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_FAILED = 500,
    HTTP_UNAVAILABLE = 503,
} HttpStatus;

typedef struct {
    HttpStatus status;
    const char *content_type;
    GString *body;
    bool is_cut; /* `limit` has left rows out */
} Answer;

void answer_clear(Answer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_clear)

/* {"error": message} */
Answer answer_error(HttpStatus status, const char *message);

#define SITE_SECONDS_PER_ANSWER 60

/* `path` starts with "/api/". `parameters` maps names to values. */
Answer site_answer(Site *site, const char *path, GHashTable *parameters);
