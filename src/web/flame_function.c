#include "web/flame_function.h"

#include <inttypes.h>

enum { KEY_BITS = 40 };

uint64_t flame_function_key(const Group *group)
{
    uint64_t hash = 0;
    const char *texts[] = {group->name, group->binary ? group->binary : ""};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        for (const char *at = texts[i]; *at; at++)
            hash = hash_mix(hash, (guchar)*at);
        hash = hash_mix(hash, 0);
    }
    return hash >> (64 - KEY_BITS);
}

void flame_function_write(Json *json, const Group *group)
{
    g_autofree char *key = g_strdup_printf("%" PRIx64, flame_function_key(group));
    bool is_jit = group->kind == MODULE_JIT || group->kind == MODULE_ANONYMOUS;
    json_begin_object(json, NULL);
    json_string(json, "name", group->name);
    json_string(json, "binary", group->binary);
    json_string(json, "kind", group->kind == MODULE_KERNEL ? "kernel" : is_jit ? "jit" : "user");
    json_string(json, "key", key);
    json_end_object(json);
}
