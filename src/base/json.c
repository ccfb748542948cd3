#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

struct Json {
    yajl_gen generator;
};

/* yajl leaves DEL and the C1 controls raw, and terminals act on the latter. */
static void append_output(void *out, const char *text, size_t length)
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

Json *json_new(GString *out)
{
    Json *json = g_new(Json, 1);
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
    g_autofree char *valid = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    if (valid)
        text = valid;
    yajl_gen_string(json->generator, (const guchar *)text, strlen(text));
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
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    json_raw(json, key, text);
}

void json_double(Json *json, const char *key, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (isfinite(value))
        json_raw(json, key, g_ascii_formatd(text, sizeof text, "%.15g", value));
    else
        json_null(json, key);
}

void json_string(Json *json, const char *key, const char *value)
{
    member(json, key);
    if (value)
        write_text(json, value);
    else
        yajl_gen_null(json->generator);
}
