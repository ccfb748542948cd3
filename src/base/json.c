#include "base/json.h"

#include "base/bulk_text.h"

#include <math.h>
#include <yajl/yajl_gen.h>

struct Json {
    yajl_gen generator;
    /* Sorted rows repeat their numbers, which are slow to print. */
    double last_double;
    char last_double_text[G_ASCII_DTOSTR_BUF_SIZE];
};

/* Whether all bytes are below DEL. */
static bool is_plain(const char *text, size_t length)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    uint64_t high_bits = 0;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        high_bits |= word | (word + ones);
    }
    for (; at < length; at++)
        high_bits |= (guchar)text[at] | ((guchar)text[at] + 1);
    return !(high_bits & ones << 7);
}

/* yajl leaves DEL and the C1 controls raw, and terminals act on the latter. */
G_GNUC_NO_INLINE
static void append_escaped(GString *out, const char *text, size_t length)
{
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        const guchar *at = (const guchar *)text + i;
        bool is_c1 = at[0] == 0xc2 && i + 1 < length && at[1] < 0xa0;
        if (!is_c1 && at[0] != 0x7f)
            continue;
        g_string_append_len(out, text + start, i - start);
        g_string_append_printf(out, "\\u%04x", at[is_c1]);
        i += is_c1;
        start = i + 1;
    }
    g_string_append_len(out, text + start, length - start);
}

static void append_output(void *out, const char *text, size_t length)
{
    if (length == 1 && g_ascii_isprint(*text))
        g_string_append_c(out, *text);
    else if (is_plain(text, length))
        text_append(out, text, length);
    else
        append_escaped(out, text, length);
}

Json *json_new(GString *out)
{
    Json *json = g_new0(Json, 1);
    json->generator = yajl_gen_alloc(NULL);
    yajl_gen_config(json->generator, yajl_gen_print_callback, append_output, out);
    return json;
}

void json_free(Json *json)
{
    yajl_gen_free(json->generator);
    g_free(json);
}

static void write_text(Json *json, const char *text)
{
    size_t length = strlen(text);
    if (is_plain(text, length)) {
        yajl_gen_string(json->generator, (const guchar *)text, length);
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    yajl_gen_string(json->generator, (const guchar *)valid, strlen(valid));
}

static yajl_gen member(Json *json, const char *key)
{
    if (key)
        write_text(json, key);
    return json->generator;
}

void json_begin_object(Json *json, const char *key)
{
    yajl_gen_map_open(member(json, key));
}

void json_end_object(Json *json)
{
    yajl_gen_map_close(json->generator);
}

void json_begin_array(Json *json, const char *key)
{
    yajl_gen_array_open(member(json, key));
}

void json_end_array(Json *json)
{
    yajl_gen_array_close(json->generator);
}

void json_null(Json *json, const char *key)
{
    yajl_gen_null(member(json, key));
}

void json_bool(Json *json, const char *key, bool value)
{
    yajl_gen_bool(member(json, key), value);
}

void json_uints(Json *json, const char *key, const uint64_t *values, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_uint(json, NULL, values ? values[i] : 0);
    json_end_array(json);
}

void json_strings(Json *json, const char *key, const GPtrArray *values)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < values->len; i++)
        json_string(json, NULL, values->pdata[i]);
    json_end_array(json);
}

void json_raw(Json *json, const char *key, const char *text)
{
    yajl_gen_number(member(json, key), text, strlen(text));
}

void json_int(Json *json, const char *key, int64_t value)
{
    yajl_gen_integer(member(json, key), value);
}

void json_uint(Json *json, const char *key, uint64_t value)
{
    Digits digits;
    json_raw(json, key, text_digits(&digits, value, 10));
}

void json_double(Json *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    if (value != json->last_double || value == 0)
        g_ascii_formatd(json->last_double_text, sizeof json->last_double_text, "%.15g", value);
    json->last_double = value;
    json_raw(json, key, json->last_double_text);
}

void json_string(Json *json, const char *key, const char *value)
{
    member(json, key);
    if (value)
        write_text(json, value);
    else
        yajl_gen_null(json->generator);
}
