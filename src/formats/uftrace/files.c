#include "formats/uftrace/files.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_TEXT_BYTES (UINT64_C(1) << 30)

enum { WINDOW_BYTES = 1 << 16 };

char *uftrace_read_text(const char *directory, const char *name, size_t start, GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GBytes) bytes = file_map(path, error);
    if (!bytes)
        return NULL;
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size > MAX_TEXT_BYTES) {
        set_error(error, ERROR_LIMIT, "%s is larger than 1 GiB", name);
        return NULL;
    }
    return size > start ? g_strndup(data + start, size - start) : g_strdup("");
}

char *uftrace_next_line(char **text)
{
    return *text && **text ? strsep(text, "\n") : NULL;
}

bool stream_open(Stream *stream, const char *directory, const char *name, GError **error)
{
    *stream = (Stream){.path = g_build_filename(directory, name, NULL)};
    stream->name = stream->path + strlen(stream->path) - strlen(name);
    stream->window = cursor_over(NULL, 0);
    struct stat status;
    if (stat(stream->path, &status) < 0)
        return fail_errno(error, "cannot open %s", name);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_CORRUPT, "%s is not a regular file", name);
    stream->size = (uint64_t)status.st_size;
    return true;
}

void stream_clear(Stream *stream)
{
    g_clear_pointer(&stream->path, g_free);
    g_clear_pointer(&stream->buffer, g_free);
}

static void move_to(Stream *stream, uint64_t position)
{
    stream->window_offset = position;
    stream->window = cursor_over(NULL, 0);
}

bool stream_refill(Stream *stream, GError **error)
{
    move_to(stream, stream_position(stream));
    size_t wanted = MIN(stream->size - stream->window_offset, WINDOW_BYTES);
    if (wanted == 0) {
        g_clear_pointer(&stream->buffer, g_free);
        return true;
    }
    if (!stream->buffer)
        stream->buffer = g_malloc(MIN(stream->size, WINDOW_BYTES));
    AUTO_FD int fd = open(stream->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : pread(fd, stream->buffer, wanted, (off_t)stream->window_offset);
    if (got < 0)
        return fail_errno(error, "cannot read %s", stream->name);
    stream->window = cursor_over(stream->buffer, (size_t)got);
    return true;
}

bool stream_skip(Stream *stream, uint64_t size)
{
    if (size <= cursor_left(&stream->window))
        return cursor_skip(&stream->window, size);
    uint64_t target = stream_position(stream) + size;
    move_to(stream, MIN(target, stream->size));
    return target <= stream->size;
}
