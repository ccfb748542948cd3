#include "trace/inputs/rows.h"

#include "trace/inputs/document.h"
#include "trace/inputs/numbers.h"

enum { MAX_BRACKETS = 1000, MESSAGE_BYTES = 256 };

static char *scalar_text(Document *value, bool is_literal)
{
    if (YAJL_IS_NUMBER(value))
        return is_literal ? g_strdup(value->u.number.r) : number_from_json(value->u.number.r);
    if (YAJL_IS_TRUE(value) || YAJL_IS_FALSE(value))
        return g_strdup(YAJL_IS_TRUE(value) ? "true" : "false");
    return g_strdup(YAJL_GET_STRING(value));
}

/* yajl frees a tree by recursion. */
static bool nests_too_deeply(const char *line)
{
    size_t brackets = 0;
    for (; *line; line++)
        brackets += *line == '[' || *line == '{';
    return brackets > MAX_BRACKETS;
}

static bool add_object(GArray *rows, size_t number, const char *line, bool is_literal,
                       GError **error)
{
    if (nests_too_deeply(line))
        return fail(error, ERROR_LIMIT, "line %zu has more than %d brackets", number, MAX_BRACKETS);
    char cause[MESSAGE_BYTES] = "";
    g_autoptr(Document) object = *line == '{' ? yajl_tree_parse(line, cause, sizeof cause) : NULL;
    if (!object)
        return fail(error, ERROR_CORRUPT,
                    "line %zu is not one JSON object%s%.*s; write one object a line, with no "
                    "array around them and no comma after them",
                    number, *cause ? ": " : "", (int)strcspn(cause, "\n"), cause);
    if (object->u.object.len > MAX_INPUT_COLUMNS)
        return fail(error, ERROR_LIMIT, "line %zu has over %d members", number, MAX_INPUT_COLUMNS);
    g_autoptr(GArray) parameters = parameters_new();
    for (size_t i = 0; i < object->u.object.len; i++) {
        const char *name = object->u.object.keys[i];
        g_autofree char *value = scalar_text(object->u.object.values[i], is_literal);
        if (parameters_get(parameters, name))
            return fail(error, ERROR_CORRUPT, "line %zu has '%s' twice", number, name);
        if (value)
            parameters_set(parameters, name, value);
    }
    return rows_add(rows, number, parameters, error);
}

bool rows_from_json_lines(GArray *rows, const char *text, bool is_literal, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    char *rest = copy;
    for (size_t number = 1; rest; number++) {
        const char *line = g_strstrip(strsep(&rest, "\n"));
        if (*line && !g_str_has_prefix(line, "//") && !g_str_has_prefix(line, CODE_FENCE) &&
            !add_object(rows, number, line, is_literal, error))
            return false;
    }
    return true;
}
