#include "base/order.h"
#include "formats/numaprof/parser.h"

/* Only a program that is not position independent is loaded this low. */
#define LOWEST_RELOCATED_BASE (UINT64_C(1) << 32)
#define USUAL_FIXED_BASE 0x400000

/* The string table, with each path normalised when it is first used as one. */
typedef struct {
    GPtrArray *names;
    const char **paths;
} Strings;

char *numa_normalise_path(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (char **part = parts; *part; part++) {
        bool goes_up = g_str_equal(*part, "..");
        if (goes_up && kept->len > 0 && !g_str_equal(kept->pdata[kept->len - 1], ".."))
            g_ptr_array_set_size(kept, (int)kept->len - 1);
        else if (**part && !g_str_equal(*part, ".") && !(goes_up && path[0] == '/'))
            g_ptr_array_add(kept, *part);
    }
    g_ptr_array_add(kept, NULL);
    g_autofree char *joined = g_strjoinv("/", (char **)kept->pdata);
    return g_strconcat(path[0] == '/' ? "/" : "", *joined || path[0] == '/' ? joined : ".", NULL);
}

static const char *intern_path(Parser *parser, const char *path)
{
    g_autofree char *normal = numa_normalise_path(path);
    return g_string_chunk_insert_const(parser->numa->strings, normal);
}

static const char *string_at(Parser *parser, Strings *strings, const Node *node, bool is_path)
{
    int64_t index = document_index(&parser->json, node, strings->names->len);
    if (index < 0)
        return parser->unknown;
    if (is_path && !strings->paths[index])
        strings->paths[index] = intern_path(parser, strings->names->pdata[index]);
    return is_path ? strings->paths[index] : strings->names->pdata[index];
}

static uint32_t add_symbol(Parser *parser, const NumaSymbol *symbol)
{
    GArray *symbols = parser->numa->symbols;
    uint32_t index = id_table_intern(&parser->symbol_index, symbol->address, 0, symbols->len);
    if (index == symbols->len)
        g_array_append_vals(symbols, symbol, 1);
    return index;
}

static void parse_symbol(Parser *parser, Strings *strings, const Node *node)
{
    const Node *file = document_optional(&parser->json, node, "file", NODE_NUMBER);
    int64_t line = document_index(&parser->json, node_member(node, "line"), UINT32_MAX);
    NumaSymbol symbol = {
        .address = parser_address(parser, node, node->key),
        .function = string_at(parser, strings, node_member(node, "function"), false),
        .file = string_at(parser, strings, file, true),
        .binary = string_at(parser, strings, node_member(node, "binary"), true),
        .line = MAX(line, 0),
        .has_line = line >= 0,
        .has_file = file != NULL,
    };
    add_symbol(parser, &symbol);
}

static void parse_symbols(Parser *parser, const Node *symbols)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const Node *table = document_require(&parser->json, symbols, "strings", NODE_ARRAY);
    FOR_EACH_CHILD (name, table) {
        if (document_expect(&parser->json, name, NODE_STRING))
            g_ptr_array_add(names, g_string_chunk_insert_const(parser->numa->strings, name->text));
    }
    g_autofree const char **paths = g_new0(const char *, names->len + 1);
    const Node *instructions = document_require(&parser->json, symbols, "instr", NODE_OBJECT);
    FOR_EACH_CHILD (node, instructions)
        parse_symbol(parser, &(Strings){names, paths}, node);
}

static uint64_t member_address(Parser *parser, const Node *object, const char *key)
{
    const Node *member = document_require(&parser->json, object, key, NODE_STRING);
    return member ? parser_address(parser, member, member->text) : 0;
}

DEFINE_ASCENDING(compare_mappings, NumaMapping, lower)

/*
 * A load address is matched by its value, since its key may be the name of a symlink. Without one,
 * an image starts where a run of mappings of one file does.
 */
static void find_bases(Parser *parser, const Node *load_addresses)
{
    g_auto(IdTable) is_load_address = {0};
    g_autoptr(GHashTable) stored = g_hash_table_new(NULL, NULL);
    FOR_EACH_CHILD (node, load_addresses) {
        id_table_intern(&is_load_address, document_count(&parser->json, node), 0, 0);
        g_hash_table_insert(stored, (char *)intern_path(parser, node->key), (Node *)node);
    }
    NumaMapping *mappings = (NumaMapping *)parser->numa->mappings->data;
    for (size_t i = 0; i < parser->numa->mappings->len; i++) {
        NumaMapping *mapping = &mappings[i];
        if (i > 0 && mapping[-1].file == mapping->file &&
            id_table_find(&is_load_address, mapping->lower, 0) == ID_NONE)
            mapping->base = mapping[-1].base;
        else if (mapping->lower >= LOWEST_RELOCATED_BASE || strstr(mapping->file, ".so"))
            mapping->base = mapping->lower - MIN(mapping->offset, mapping->lower);
        if (mapping->lower != USUAL_FIXED_BASE || strstr(mapping->file, ".so"))
            mapping->stored_base =
                document_count(&parser->json, g_hash_table_lookup(stored, mapping->file));
    }
}

static void parse_map(Parser *parser, const Node *symbols)
{
    const Node *map = document_optional(&parser->json, symbols, "map", NODE_ARRAY);
    FOR_EACH_CHILD (node, map) {
        const Node *file = document_require(&parser->json, node, "file", NODE_STRING);
        NumaMapping mapping = {member_address(parser, node, "lower"),
                               member_address(parser, node, "upper"),
                               member_address(parser, node, "offset")};
        if (!file || !*file->text)
            continue;
        mapping.file = intern_path(parser, file->text);
        g_array_append_val(parser->numa->mappings, mapping);
    }
    g_array_sort(parser->numa->mappings, compare_mappings);
    find_bases(parser, document_optional(&parser->json, symbols, "lowAddrMap", NODE_OBJECT));
    const Node *build_ids = document_optional(&parser->json, symbols, "buildIds", NODE_OBJECT);
    FOR_EACH_CHILD (node, build_ids) {
        if (document_expect(&parser->json, node, NODE_STRING))
            g_hash_table_insert(parser->numa->build_ids, (char *)intern_path(parser, node->key),
                                g_string_chunk_insert(parser->numa->strings, node->text));
    }
}

const NumaMapping *numa_find_mapping(const NumaProfile *numa, uint64_t address)
{
    const NumaMapping *mappings = (const NumaMapping *)numa->mappings->data;
    size_t before = COUNT_LEADING(i, numa->mappings->len, mappings[i].lower <= address);
    return before > 0 && address < mappings[before - 1].upper ? &mappings[before - 1] : NULL;
}

/* An address that the symbols leave out still counts, under unknown names. */
static uint32_t symbol_at(Parser *parser, const Node *node, const char *text)
{
    const char *unknown = parser->unknown;
    return add_symbol(parser,
                      &(NumaSymbol){parser_address(parser, node, text), unknown, unknown, unknown});
}

static NumaEntry parse_stacked_entry(Parser *parser, const Node *node)
{
    NumaEntry entry = {
        parser_stats(parser, document_require(&parser->json, node, "stats", NODE_OBJECT))};
    const Node *stack = document_require(&parser->json, node, "stack", NODE_ARRAY);
    FOR_EACH_CHILD (frame, stack) {
        if (!document_expect(&parser->json, frame, NODE_STRING) ||
            parser_address(parser, frame, frame->text) == 0)
            continue;
        memmove(entry.stack + 1, entry.stack, sizeof entry.stack - sizeof *entry.stack);
        entry.stack[0] = symbol_at(parser, frame, frame->text);
        entry.depth = MIN(entry.depth + 1, NUMA_MAX_STACK);
    }
    if (entry.depth == 0)
        entry.stack[entry.depth++] = symbol_at(parser, node, "0x0");
    return entry;
}

static void parse_table(Parser *parser, const Node *root, const char *key, GArray *entries)
{
    const Node *table = node_member(root, key);
    if (!table || table->kind != NODE_ARRAY)
        table = document_require(&parser->json, root, key, NODE_OBJECT);
    FOR_EACH_CHILD (node, table) {
        NumaEntry entry =
            node->key
                ? (NumaEntry){parser_stats(parser, node), {symbol_at(parser, node, node->key)}, 1}
                : parse_stacked_entry(parser, node);
        g_array_append_val(entries, entry);
    }
}

void parse_code(Parser *parser, const Node *root)
{
    const Node *symbols = document_require(&parser->json, root, "symbols", NODE_OBJECT);
    parse_symbols(parser, symbols);
    parse_map(parser, symbols);
    parse_table(parser, root, "instructions", parser->numa->entries[NUMA_ACCESS_SIDE]);
    parse_table(parser, root, "allocs", parser->numa->entries[NUMA_ALLOC_SIDE]);
    const Node *unrecovered = document_optional(&parser->json, root, "unrecovered", NODE_OBJECT);
    FOR_EACH_CHILD (node, unrecovered) {
        NumaUnrecovered entry = {symbol_at(parser, node, node->key),
                                 document_count(&parser->json, node)};
        g_array_append_val(parser->numa->unrecovered, entry);
    }
}
