#include "symbols/files/binary_cache.h"

#include "base/clock.h"

#include <sys/stat.h>

enum {
    MAX_BINARIES = 384,
    MAX_WEIGHT = 256 << 20,
    /* An open file that was deleted still takes its space on the disk. */
    DEFAULT_IDLE_SECONDS = 600,
    RETRY_SECONDS = 60,
    RECHECK_SECONDS = 1,
};

typedef struct {
    GList link; /* in `by_use` */
    char *key;
    Binary *binary; /* NULL if it was not found */
    bool was_handed_over;
    struct stat status; /* of its path when it was opened; zero if nothing was there */
    double opened, checked, used;
} Entry;

struct BinaryCache {
    Search *search;
    GHashTable *entries;
    GQueue by_use; /* the latest first */
    double refreshed;
    double idle_seconds;
};

static void free_entry(void *data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->binary, binary_unref);
    g_free(entry->key);
    g_free(entry);
}

BinaryCache *binary_cache_new(Search *search, double idle_seconds)
{
    BinaryCache *cache = g_new0(BinaryCache, 1);
    cache->search = search;
    cache->idle_seconds = idle_seconds > 0 ? idle_seconds : DEFAULT_IDLE_SECONDS;
    cache->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_entry);
    return cache;
}

void binary_cache_free(BinaryCache *cache)
{
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

static void drop(BinaryCache *cache, Entry *entry)
{
    g_queue_unlink(&cache->by_use, &entry->link);
    g_hash_table_remove(cache->entries, entry->key);
}

/* A binary over the weight keeps its file: one that was handed over cannot be had again. */
static void trim(BinaryCache *cache, double now)
{
    uint64_t weight = 0;
    size_t count = 0;
    for (GList *link = cache->by_use.head, *next; link; link = next) {
        next = link->next;
        Entry *entry = link->data;
        if (++count > MAX_BINARIES || now - entry->used > cache->idle_seconds) {
            drop(cache, entry);
        } else if (entry->binary && weight + binary_weight(entry->binary) <= MAX_WEIGHT) {
            weight += binary_weight(entry->binary);
        } else if (entry->binary && count > 1) {
            Binary *heavy = entry->binary;
            entry->binary = binary_reopen(heavy);
            binary_unref(heavy);
        }
    }
}

void binary_cache_refresh(BinaryCache *cache)
{
    cache->refreshed = monotonic_seconds();
    trim(cache, cache->refreshed);
}

static struct stat status_of(const Binary *binary)
{
    struct stat status;
    return stat(elf_file_path(binary_file(binary)), &status) == 0 ? status : (struct stat){0};
}

static bool is_current(const Entry *entry, const Module *module, double now)
{
    if (!entry->binary)
        return now - entry->opened < RETRY_SECONDS;
    struct stat status = status_of(entry->binary);
    /* If the path now leads elsewhere, the file that we hold is intact. */
    if (status.st_dev != entry->status.st_dev || status.st_ino != entry->status.st_ino)
        return module->build_id || entry->was_handed_over;
    return status.st_size == entry->status.st_size &&
           memcmp(&status.st_mtim, &entry->status.st_mtim, sizeof status.st_mtim) == 0;
}

/*
 * One build at one path is one binary, in however many containers it runs. The build id alone is
 * not enough: stripped copies share it, and so do all of BOLT's outputs of one program.
 */
static char *key_of(const Module *module, bool is_found)
{
    const char *root = module->root ? module->root : "/";
    return g_strdup_printf("%d\n%s\n%s\n%s", module->kind, module->build_id ? module->build_id : "",
                           module->build_id && is_found ? "" : root, module->path);
}

static Entry *find(BinaryCache *cache, const Module *module, bool is_found, double now)
{
    g_autofree char *key = key_of(module, is_found);
    Entry *entry = g_hash_table_lookup(cache->entries, key);
    if (!entry)
        return NULL;
    if (entry->checked < cache->refreshed || now - entry->checked > RECHECK_SECONDS) {
        if (!is_current(entry, module, now)) {
            drop(cache, entry);
            return NULL;
        }
        entry->checked = now;
    }
    entry->used = now;
    g_queue_unlink(&cache->by_use, &entry->link);
    g_queue_push_head_link(&cache->by_use, &entry->link);
    return entry;
}

static Entry *add(BinaryCache *cache, const Module *module, ElfFile *file, double now)
{
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){.link.data = entry,
                     .key = key_of(module, file != NULL),
                     .opened = now,
                     .checked = now,
                     .used = now};
    if (file) {
        entry->binary = binary_new(cache->search, module, file);
        entry->status = status_of(entry->binary);
    }
    Entry *earlier = g_hash_table_lookup(cache->entries, entry->key);
    if (earlier)
        drop(cache, earlier);
    g_hash_table_insert(cache->entries, entry->key, entry);
    g_queue_push_head_link(&cache->by_use, &entry->link);
    trim(cache, now);
    return entry;
}

Binary *binary_cache_get(BinaryCache *cache, const Module *module)
{
    if (module->kind != MODULE_ELF && module->kind != MODULE_VDSO && module->kind != MODULE_KERNEL)
        return NULL;
    double now = monotonic_seconds();
    Entry *entry = find(cache, module, true, now);
    if (!entry)
        entry = find(cache, module, false, now);
    if (!entry) {
        g_autoptr(ElfFile) file = search_binary(cache->search, module);
        entry = add(cache, module, file, now);
    }
    return entry->binary ? binary_ref(entry->binary) : NULL;
}

void binary_cache_put(BinaryCache *cache, const Module *module, ElfFile *file)
{
    double now = monotonic_seconds();
    if (module->build_id &&
        (find(cache, module, true, now) || !elf_file_has_identity(file, module->build_id)))
        return;
    add(cache, module, file, now)->was_handed_over = true;
}
