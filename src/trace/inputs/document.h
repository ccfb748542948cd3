/* Members of a parsed JSON document. A NULL object, or a member of another type, is absent. */
#pragma once

#include "base/error.h"

#include <math.h>
#include <stdint.h>
#include <yajl/yajl_tree.h>

typedef struct yajl_val_s Document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, yajl_tree_free)

/* An object of ours whose member "version" is at most `version`. `what` names it in messages. */
Document *document_parse(const char *text, int version, const char *what, GError **error);

static inline Document *document_member(Document *object, const char *key, yajl_type type)
{
    return object ? yajl_tree_get(object, (const char *[]){key, NULL}, type) : NULL;
}

/* NULL if absent. */
static inline const char *document_text(Document *object, const char *key)
{
    Document *member = document_member(object, key, yajl_t_string);
    return member ? member->u.string : NULL;
}

/* NaN if absent. */
static inline double document_number(Document *object, const char *key)
{
    Document *member = document_member(object, key, yajl_t_number);
    return member ? member->u.number.d : NAN;
}

/* Zero if absent. */
static inline uint64_t document_count(Document *object, const char *key)
{
    Document *member = document_member(object, key, yajl_t_number);
    return member ? g_ascii_strtoull(member->u.number.r, NULL, 10) : 0;
}
