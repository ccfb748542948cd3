/*
 * A JSON writer over yajl that appends to a GString. Each call takes the member's key, which is
 * NULL inside an array and at the top. The output is valid whatever bytes the strings hold.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Json Json;

Json *json_new(GString *out);
void json_free(Json *json);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_free)

void json_begin_object(Json *json, const char *key);
void json_end_object(Json *json);
void json_begin_array(Json *json, const char *key);
void json_end_array(Json *json);

void json_null(Json *json, const char *key);
void json_bool(Json *json, const char *key, bool value);
void json_int(Json *json, const char *key, int64_t value);
void json_uint(Json *json, const char *key, uint64_t value);
/* NaN and the infinities are written as null. */
void json_double(Json *json, const char *key, double value);
/* NULL is written as null. */
void json_string(Json *json, const char *key, const char *value);
/* Whole arrays. NULL `values` are zeros. */
void json_uints(Json *json, const char *key, const uint64_t *values, size_t count);
void json_strings(Json *json, const char *key, const GPtrArray *values);
/* `text` must be one valid JSON value. */
void json_raw(Json *json, const char *key, const char *text);
