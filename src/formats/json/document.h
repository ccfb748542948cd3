/*
 * Checked access to a JSON document. As with a Cursor, the first fault is kept and later reads give
 * nothing, so a caller reads a whole section and checks once.
 */
#pragma once

#include "formats/json/node_tree.h"

typedef struct {
    const NodeTree *tree;
    GError *error;
} Document;

/* Keeps "PATH: problem" as the error, unless there is one already. */
void document_refuse(Document *document, const Node *node, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* `node`, if it is of this kind. NULL stays NULL. */
const Node *document_expect(Document *document, const Node *node, NodeKind kind);
const Node *document_require(Document *document, const Node *object, const char *key,
                             NodeKind kind);
const Node *document_optional(Document *document, const Node *object, const char *key,
                              NodeKind kind);

/* 0 for NULL. */
uint64_t document_count(Document *document, const Node *node);

/* From -1 to `limit` - 1; -1 for NULL. */
int64_t document_index(Document *document, const Node *node, size_t limit);

/* 0 for NULL. */
double document_number(Document *document, const Node *node);

/* NULL unless the member is a string that is not empty. */
const char *document_text(Document *document, const Node *object, const char *key);

/* Hands on the fault, if there was one. */
bool document_is_sound(Document *document, GError **error);

/* For telling formats apart: whether the start of a text is of an object, with this key in it. */
bool json_start_has_key(const char *start, const char *key);
