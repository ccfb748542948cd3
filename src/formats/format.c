#include "formats/format.h"

#include "base/file.h"
#include "base/order.h"
#include "formats/foreign.h"
#include "symbols/recorded_run.h"

#include <fcntl.h>
#include <sys/stat.h>

REGISTRY_DECLARE(format_readers);
REGISTRY_DECLARE(format_writers);

/* A pipe has to be held in memory; a file is mapped, and has no limit. */
#define MAX_PIPED_BYTES (UINT64_C(8) << 30)

static char *join_sorted(GPtrArray *names)
{
    g_ptr_array_sort(names, compare_strings);
    g_ptr_array_add(names, NULL);
    return g_strjoinv(", ", (char **)names->pdata);
}

static const Reader *find_reader(const Source *source, bool is_last_resort)
{
    REGISTRY_FOREACH (format_readers, entry) {
        const Reader *reader = *entry;
        if (reader->is_last_resort == is_last_resort && reader->recognises(source))
            return reader;
    }
    return NULL;
}

static void explain_unknown_format(const Source *source, GError **error)
{
    if (source->bytes && g_bytes_get_size(source->bytes) == 0) {
        set_error(error, ERROR_CORRUPT, "%s is empty", source->name);
        return;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    REGISTRY_FOREACH (format_readers, entry)
        g_ptr_array_add(names, (void *)((const Reader *)*entry)->name);
    g_autofree char *known = join_sorted(names);
    set_error(error, ERROR_UNSUPPORTED, "%s is not a profile in a known format (%s)", source->name,
              known);
}

/* Foreign formats are looked for before the last resort, which would misread some of them. */
static const Reader *choose_reader(const Source *source, GError **error)
{
    const Reader *reader = find_reader(source, false);
    if (reader || !foreign_format_refuse(source, error))
        return reader;
    reader = find_reader(source, true);
    if (!reader)
        explain_unknown_format(source, error);
    return reader;
}

bool format_recognises(const Source *source, GError **error)
{
    return choose_reader(source, error) != NULL;
}

/* Binaries or sources, which may have changed since. */
static bool names_other_files(const Profile *profile)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (profile_module(profile, id)->kind == MODULE_ELF)
            return true;
    }
    for (size_t i = 0; i < profile->frames->len; i++) {
        if (g_array_index(profile->frames, Frame, i).file)
            return true;
    }
    return false;
}

Profile *format_read(const Source *source, GError **error)
{
    const Reader *reader = choose_reader(source, error);
    if (!reader)
        return NULL;
    Profile *profile = reader->read(source, error);
    if (!profile) {
        g_prefix_error(error, "%s: ", source->name);
        return NULL;
    }
    profile_set_fact(profile, "format", reader->name);
    if (source->path && profile->start_ns == 0 && names_other_files(profile))
        recorded_run_ended_by(profile, file_written_ns(source->path));
    return profile;
}

bool source_open(Source *source, const char *path, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    source->name = is_stdin ? "standard input" : path;
    source->path = is_stdin ? NULL : path;
    source->bytes = NULL;
    AUTO_FD int fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open %s", source->name);
    if (S_ISDIR(status.st_mode) && !is_stdin)
        return true;
    source->bytes = S_ISREG(status.st_mode)
                        ? file_map_fd(fd, source->name, error)
                        : file_read_fd(fd, source->name, MAX_PIPED_BYTES, error);
    return source->bytes != NULL;
}

Profile *format_read_path(const char *path, Source source, GError **error)
{
    if (!source_open(&source, path, error))
        return NULL;
    g_autoptr(GBytes) bytes G_GNUC_UNUSED = source.bytes;
    return format_read(&source, error);
}

const Writer *format_find_writer(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    REGISTRY_FOREACH (format_writers, entry) {
        const Writer *writer = *entry;
        if (g_ascii_strcasecmp(writer->name, name) == 0)
            return writer;
        g_ptr_array_add(names, (void *)writer->name);
    }
    g_autofree char *known = join_sorted(names);
    set_error(error, ERROR_USAGE, "--to takes one of %s, not '%s'", known, name);
    return NULL;
}
