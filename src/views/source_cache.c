#include "views/source_cache.h"

enum { MOST_LINES = 2000000 };

struct SourceCache {
    GHashTable *files; /* a module and a path to SourceText */
    size_t line_count;
};

static void source_text_free(void *item)
{
    SourceText *text = item;
    g_strfreev(text->lines);
    g_clear_error(&text->error);
    g_free(text);
}

SourceCache *source_cache_new(void)
{
    SourceCache *cache = g_new0(SourceCache, 1);
    cache->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_text_free);
    return cache;
}

void source_cache_free(SourceCache *cache)
{
    g_hash_table_unref(cache->files);
    g_free(cache);
}

const SourceText *source_cache_read(SourceCache *cache, const SourceOptions *options,
                                    const char *path, const BuiltCode *code)
{
    /* One build may be of this very file, and another of an earlier version. */
    g_autofree char *key =
        g_strdup_printf("%p %u %s", (const void *)code->profile,
                        profile_location(code->profile, code->location)->module, path);
    SourceText *text = g_hash_table_lookup(cache->files, key);
    if (text)
        return text;
    if (cache->line_count > MOST_LINES) {
        g_hash_table_remove_all(cache->files);
        cache->line_count = 0;
    }
    text = g_new0(SourceText, 1);
    text->lines = source_read_lines(options, path, code, &text->error);
    text->line_count = text->lines ? g_strv_length(text->lines) : 0;
    cache->line_count += text->line_count + 1;
    g_hash_table_insert(cache->files, g_steal_pointer(&key), text);
    return text;
}
