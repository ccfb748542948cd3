#include "trace/inputs/parameters.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define SPLIT_MARK "..."

static void clear_parameter(void *data)
{
    g_free(((Parameter *)data)->name);
    g_free(((Parameter *)data)->value);
}

GArray *parameters_new(void)
{
    GArray *parameters = g_array_new(FALSE, FALSE, sizeof(Parameter));
    g_array_set_clear_func(parameters, clear_parameter);
    return parameters;
}

/* Where the name is, or belongs. */
static size_t find_place(const GArray *parameters, const char *name, bool *is_there)
{
    size_t place = 0;
    int order = 1;
    while (place < parameters->len &&
           (order = g_ascii_strcasecmp(g_array_index(parameters, Parameter, place).name, name)) < 0)
        place++;
    *is_there = order == 0;
    return place;
}

void parameters_set(GArray *parameters, const char *name, const char *value)
{
    bool is_there;
    size_t place = find_place(parameters, name, &is_there);
    Parameter parameter = {g_strdup(name), g_strdup(value)};
    if (is_there)
        g_array_remove_index(parameters, place);
    g_array_insert_val(parameters, place, parameter);
}

void parameters_set_all(GArray *parameters, const GArray *from)
{
    for (size_t i = 0; i < from->len; i++) {
        const Parameter *parameter = &g_array_index(from, Parameter, i);
        parameters_set(parameters, parameter->name, parameter->value);
    }
}

const char *parameters_get(const GArray *parameters, const char *name)
{
    bool is_there;
    size_t place = find_place(parameters, name, &is_there);
    return is_there ? g_array_index(parameters, Parameter, place).value : NULL;
}

bool parameter_is_number(const char *value)
{
    enum { MOST_EXACT_DIGITS = 18 };
    value += *value == '-';
    size_t whole = strspn(value, DIGITS);
    if (whole == 0 || whole > MOST_EXACT_DIGITS || (whole > 1 && *value == '0'))
        return false;
    value += whole;
    if (*value == '.' && g_ascii_isdigit(value[1]))
        value += 1 + strspn(value + 1, DIGITS);
    return *value == '\0';
}

static bool is_name_character(char character)
{
    return g_ascii_isalnum(character) || character == '_' || (guchar)character >= 0x80;
}

/* The length of the "{NAME}" at `text`, or 0. A name does not start with a digit, as "{3}" does. */
static size_t braced_length(const char *text)
{
    if (text[0] != '{' || !is_name_character(text[1]) || g_ascii_isdigit(text[1]))
        return 0;
    size_t length = 2;
    while (is_name_character(text[length]) || (text[length] && strchr(" .-", text[length])))
        length++;
    return text[length] == '}' ? length + 1 : 0;
}

/* Copies plain text to `out` and returns the name of the next placeholder, or NULL at the end. */
static char *next_placeholder(const char **text, GString *out)
{
    for (const char *at = *text; *at;) {
        size_t inner = braced_length(at + 1);
        size_t length = braced_length(at);
        if (length) {
            *text = at + length;
            return g_strndup(at + 1, length - 2);
        }
        if (inner && at[0] == '{' && at[inner + 1] == '}') {
            g_string_append_len(out, at + 1, (gssize)inner);
            at += inner + 2;
        } else {
            length = at[0] == '$' ? inner + 1 : 1;
            g_string_append_len(out, at, (gssize)length);
            at += length;
        }
    }
    return NULL;
}

/* NAME, if the whole word is "{NAME...}". */
static char *split_name(const char *word)
{
    if (braced_length(word) != strlen(word) || !g_str_has_suffix(word, SPLIT_MARK "}"))
        return NULL;
    return g_strndup(word + 1, strlen(word) - strlen("{" SPLIT_MARK "}"));
}

void placeholders_find(char *const *words, GArray *names)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    for (; words && *words; words++) {
        g_autofree char *split = split_name(*words);
        if (split) {
            parameters_set(names, split, *words);
            continue;
        }
        const char *text = *words;
        for (char *name; (name = next_placeholder(&text, unused)); g_free(name)) {
            g_autofree char *spelling = g_strdup_printf("{%s}", name);
            parameters_set(names, name, spelling);
        }
    }
}

static char *fill_word(const char *word, const GArray *parameters)
{
    GString *out = g_string_new(NULL);
    for (char *name; (name = next_placeholder(&word, out)); g_free(name)) {
        const char *value = parameters_get(parameters, name);
        if (value)
            g_string_append(out, value);
        else
            g_string_append_printf(out, "{%s}", name);
    }
    return g_string_free(out, FALSE);
}

GStrv placeholders_fill(char *const *words, const GArray *parameters, GError **error)
{
    if (parameters->len == 0)
        return g_strdupv((char **)words);
    g_autoptr(GStrvBuilder) filled = g_strv_builder_new();
    for (; *words; words++) {
        g_autofree char *split = split_name(*words);
        const char *value = split ? parameters_get(parameters, split) : NULL;
        if (!value) {
            g_autofree char *word = fill_word(*words, parameters);
            g_strv_builder_add(filled, word);
        } else if (*value) {
            g_auto(GStrv) parts = text_split_command(value, *words, error);
            if (!parts)
                return NULL;
            g_strv_builder_addv(filled, (const char **)parts);
        }
    }
    return g_strv_builder_end(filled);
}
