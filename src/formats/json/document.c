#include "formats/json/document.h"

#include <math.h>

static const char *const kind_names[] = {
    [NODE_NUMBER] = "a number",
    [NODE_STRING] = "a string",
    [NODE_ARRAY] = "a list",
    [NODE_OBJECT] = "an object",
};

void document_refuse(Document *document, const Node *node, const char *format, ...)
{
    if (document->error)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = node_tree_path(document->tree, node);
    set_error(&document->error, ERROR_CORRUPT, "%s: %s", path, problem);
}

const Node *document_expect(Document *document, const Node *node, NodeKind kind)
{
    if (node && node->kind != kind)
        document_refuse(document, node, "expected %s", kind_names[kind]);
    return document->error ? NULL : node;
}

const Node *document_optional(Document *document, const Node *object, const char *key,
                              NodeKind kind)
{
    return document_expect(document,
                           node_member(document_expect(document, object, NODE_OBJECT), key), kind);
}

const Node *document_require(Document *document, const Node *object, const char *key, NodeKind kind)
{
    const Node *member = document_optional(document, object, key, kind);
    if (object && !member)
        document_refuse(document, object, "the key '%s' is missing", key);
    return member;
}

uint64_t document_count(Document *document, const Node *node)
{
    uint64_t count = 0;
    if (document_expect(document, node, NODE_NUMBER) &&
        !g_ascii_string_to_unsigned(node->text, 10, 0, UINT64_MAX, &count, NULL))
        document_refuse(document, node, "%.40s is not a whole number of at most 64 bits",
                        node->text);
    return count;
}

int64_t document_index(Document *document, const Node *node, size_t limit)
{
    int64_t index = -1;
    if (document_expect(document, node, NODE_NUMBER) &&
        !g_ascii_string_to_signed(node->text, 10, -1, (int64_t)limit - 1, &index, NULL))
        document_refuse(document, node, "%.40s is out of range; there are %zu", node->text, limit);
    return index;
}

double document_number(Document *document, const Node *node)
{
    double number =
        document_expect(document, node, NODE_NUMBER) ? g_ascii_strtod(node->text, NULL) : 0;
    if (isfinite(number))
        return number;
    document_refuse(document, node, "%.40s is too large", node->text);
    return 0;
}

const char *document_text(Document *document, const Node *object, const char *key)
{
    const Node *member = node_member(document_expect(document, object, NODE_OBJECT), key);
    return member && member->kind == NODE_STRING && *member->text ? member->text : NULL;
}

bool document_is_sound(Document *document, GError **error)
{
    if (!document->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&document->error));
    return false;
}

bool json_start_has_key(const char *start, const char *key)
{
    static const char blanks[] = " \t\r\n";
    if (!start || start[strspn(start, blanks)] != '{')
        return false;
    g_autofree char *quoted = g_strconcat("\"", key, "\"", NULL);
    for (const char *at = start; (at = strstr(at, quoted));) {
        at += strlen(quoted);
        if (at[strspn(at, blanks)] == ':')
            return true;
    }
    return false;
}
