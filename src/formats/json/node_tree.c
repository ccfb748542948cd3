#include "formats/json/node_tree.h"

#include "formats/text_file.h"

#include <yajl/yajl_parse.h>

enum { MAX_DEPTH = 64, MAX_NODES = 100 * 1000 * 1000 };

typedef struct {
    NodeTree *tree;
    const char *key; /* of the value to come */
    uint32_t open[MAX_DEPTH];
    size_t depth;
} Builder;

static int add_node(Builder *builder, NodeKind kind, const char *text)
{
    GArray *nodes = builder->tree->nodes;
    Node node = {g_steal_pointer(&builder->key), text, 1, kind};
    g_array_append_val(nodes, node);
    return nodes->len <= MAX_NODES;
}

static const char *copy_text(const Builder *builder, const void *text, size_t length)
{
    return g_string_chunk_insert_len(builder->tree->strings, text, length);
}

static int on_null(void *data)
{
    return add_node(data, NODE_LITERAL, "null");
}

static int on_boolean(void *data, int value)
{
    return add_node(data, NODE_LITERAL, value ? "true" : "false");
}

static int on_number(void *data, const char *text, size_t length)
{
    return add_node(data, NODE_NUMBER, copy_text(data, text, length));
}

static int on_string(void *data, const unsigned char *text, size_t length)
{
    return add_node(data, NODE_STRING, copy_text(data, text, length));
}

static int on_key(void *data, const unsigned char *text, size_t length)
{
    ((Builder *)data)->key = copy_text(data, text, length);
    return true;
}

static int open_container(Builder *builder, NodeKind kind)
{
    if (builder->depth == MAX_DEPTH)
        return false;
    builder->open[builder->depth++] = builder->tree->nodes->len;
    return add_node(builder, kind, NULL);
}

static int on_object(void *data)
{
    return open_container(data, NODE_OBJECT);
}

static int on_array(void *data)
{
    return open_container(data, NODE_ARRAY);
}

static int on_end(void *data)
{
    Builder *builder = data;
    GArray *nodes = builder->tree->nodes;
    uint32_t index = builder->open[--builder->depth];
    g_array_index(nodes, Node, index).span = nodes->len - index;
    return true;
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

static void explain(Builder *builder, yajl_handle parser, size_t offset, GError **error)
{
    if (builder->key || builder->tree->nodes->len == 0)
        on_null(builder);
    while (builder->depth > 0)
        on_end(builder);
    const NodeTree *tree = builder->tree;
    g_autofree char *path = node_tree_path(tree, node_tree_root(tree) + tree->nodes->len - 1);
    unsigned char *cause = yajl_get_error(parser, 0, NULL, 0);
    set_error(error, ERROR_CORRUPT, "malformed JSON at offset %zu, near %s: %s", offset, path,
              g_strchomp((char *)cause));
    yajl_free_error(parser, cause);
}

NodeTree *node_tree_parse(const char *text, size_t size, GError **error)
{
    g_autoptr(NodeTree) tree = g_new(NodeTree, 1);
    tree->nodes = g_array_new(FALSE, FALSE, sizeof(Node));
    tree->strings = g_string_chunk_new(1 << 20);
    Builder builder = {tree};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &builder);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text, size);
    size_t offset = yajl_get_bytes_consumed(parser);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    if (status == yajl_status_client_canceled)
        set_error(error, ERROR_LIMIT, "its JSON is past the limit of %d levels or %d values",
                  MAX_DEPTH, MAX_NODES);
    else if (status != yajl_status_ok)
        explain(&builder, parser, offset, error);
    yajl_free(parser);
    return status == yajl_status_ok ? g_steal_pointer(&tree) : NULL;
}

NodeTree *node_tree_read(GBytes *content, GError **error)
{
    g_autoptr(GBytes) plain = text_file_decode(content, &(bool){false}, error);
    if (!plain)
        return NULL;
    return node_tree_parse(g_bytes_get_data(plain, NULL) ?: "", g_bytes_get_size(plain), error);
}

void node_tree_free(NodeTree *tree)
{
    g_array_unref(tree->nodes);
    g_string_chunk_free(tree->strings);
    g_free(tree);
}

size_t node_length(const Node *node)
{
    size_t length = 0;
    FOR_EACH_CHILD (child, node)
        length++;
    return length;
}

const Node *node_member(const Node *node, const char *key)
{
    FOR_EACH_CHILD (child, node) {
        if (child->key && g_str_equal(child->key, key))
            return child;
    }
    return NULL;
}

char *node_tree_path(const NodeTree *tree, const Node *node)
{
    GString *path = g_string_new(NULL);
    for (const Node *at = node_tree_root(tree); at != node;) {
        size_t index = 0;
        for (at++; at + at->span <= node; at += at->span)
            index++;
        if (at->key)
            g_string_append_printf(path, "%s%.80s", path->len ? "." : "", at->key);
        else
            g_string_append_printf(path, "[%zu]", index);
    }
    g_string_append(path, path->len ? "" : "the top level");
    return g_string_free(path, FALSE);
}

static void write_node(Json *json, const char *key, const Node *node)
{
    if (node->kind == NODE_STRING) {
        json_string(json, key, node->text);
    } else if (node->text) {
        json_raw(json, key, node->text);
    } else {
        (node->kind == NODE_OBJECT ? json_begin_object : json_begin_array)(json, key);
        FOR_EACH_CHILD (child, node)
            write_node(json, child->key, child);
        (node->kind == NODE_OBJECT ? json_end_object : json_end_array)(json);
    }
}

char *node_text(const Node *node)
{
    GString *text = g_string_new(NULL);
    Json *json = json_new(text);
    write_node(json, NULL, node);
    json_free(json);
    return g_strchomp(g_string_free(text, FALSE));
}
