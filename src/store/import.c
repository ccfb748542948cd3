#include "store/import.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/order.h"
#include "formats/format.h"

#include <sys/stat.h>

GPtrArray *list_directory(const char *path, GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    if (!directory) {
        set_error_from_errno(error, "cannot read %s", path);
        return NULL;
    }
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(directory));)
        g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    g_ptr_array_sort(paths, compare_strings);
    return paths;
}

/* The names and contents of the files directly in it. */
static char *hash_directory(const char *path, GError **error)
{
    g_autoptr(GPtrArray) entries = list_directory(path, error);
    g_autoptr(GString) listing = g_string_new(NULL);
    for (size_t i = 0; entries && i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        if (!g_file_test(entry, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autofree char *hash = file_hash(entry, error);
        if (!hash)
            return NULL;
        g_string_append_printf(listing, "%s%s/", hash, strrchr(entry, '/'));
    }
    return entries ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, listing->str, -1) : NULL;
}

static char *make_key(const Source *source, GError **error)
{
    g_autofree char *hash = source->bytes
                                ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, source->bytes)
                                : hash_directory(source->path, error);
    return hash ? g_strconcat("sha256:", hash, NULL) : NULL;
}

static int64_t import_source(const Importer *importer, const Source *source, int64_t modified_ns,
                             bool *is_new, GError **error)
{
    if (!format_recognises(source, error))
        return -1;
    g_autofree char *key = make_key(source, error);
    int64_t known = key ? store_find_profile(importer->store, key, error) : -1;
    if (known != 0)
        return known;
    g_autoptr(Profile) profile = format_read(source, error);
    if (!profile)
        return -1;
    symbolizer_name_profile(importer->symbolizer, profile, NAME_LINES);
    symbolizer_capture_code(importer->symbolizer, profile);
    g_autofree char *absolute = source->path ? g_canonicalize_filename(source->path, NULL) : NULL;
    ProfileOrigin origin = {
        .kind = PROFILE_IMPORT,
        .key = key,
        .name = absolute ? absolute : source->name,
        .host = importer->host,
        .service = importer->service,
        /* A file was last written when its recording ended. */
        .start_ns = modified_ns - CLAMP(profile->duration_ns, 0, modified_ns),
    };
    return store_add_profile(importer->store, profile, &origin, is_new, error);
}

int64_t import_path(const Importer *importer, const char *path, bool *is_new, GError **error)
{
    *is_new = false;
    Source source = {
        .symbolizer = importer->symbolizer, .monitor = importer->monitor, .keeps_time = true};
    if (!source_open(&source, path, error))
        return -1;
    g_autoptr(GBytes) bytes G_GNUC_UNUSED = source.bytes;
    struct stat status;
    bool has_time = source.path && stat(path, &status) == 0 && status.st_mtime > 0 &&
                    status.st_mtime < INT64_MAX / NS_PER_SECOND;
    int64_t modified_ns = has_time ? status.st_mtime * NS_PER_SECOND + status.st_mtim.tv_nsec : 0;
    return import_source(importer, &source, modified_ns, is_new, error);
}
