#include "formats/uftrace/files.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_TEXT_BYTES (UINT64_C(1) << 30)

enum {
    SMALL_WINDOW_BYTES = 1 << 16,
    LARGE_WINDOW_BYTES = 1 << 18,
    READ_AHEAD_FILE_BYTES = 1 << 22,
    LARGE_FILE_BYTES = 1 << 24,
    /* The kernel's copy is four times slower on some processors if it is off by 16 bytes. */
    WINDOW_ALIGNMENT = 64,
};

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
    g_clear_pointer(&stream->ahead, read_ahead_stop);
    g_clear_pointer(&stream->path, g_free);
    g_clear_pointer(&stream->buffer, g_aligned_free);
}

bool stream_read_ahead(Stream *stream)
{
    if (stream->size >= READ_AHEAD_FILE_BYTES)
        stream->ahead = read_ahead_start(stream->path);
    return stream->ahead != NULL;
}

static void move_to(Stream *stream, uint64_t position)
{
    stream->window_offset = position;
    stream->window = cursor_over(NULL, 0);
}

/* Each refill opens the file, so a long one is read in larger pieces. */
static size_t window_bytes(const Stream *stream)
{
    return stream->size < LARGE_FILE_BYTES ? MIN(stream->size, SMALL_WINDOW_BYTES)
                                           : LARGE_WINDOW_BYTES;
}

static bool take_piece(Stream *stream)
{
    Cursor piece;
    uint64_t offset;
    /* The file may have grown since it was opened. */
    if (!stream->ahead ||
        !read_ahead_take(stream->ahead, stream_position(stream), &piece, &offset) ||
        offset + piece.size > stream->size)
        return false;
    stream->window = piece;
    stream->window_offset = offset;
    return true;
}

bool stream_refill(Stream *stream, GError **error)
{
    move_to(stream, stream_position(stream));
    if (take_piece(stream))
        return true;
    g_clear_pointer(&stream->ahead, read_ahead_stop);
    size_t wanted = MIN(stream->size - stream->window_offset, window_bytes(stream));
    if (wanted == 0) {
        g_clear_pointer(&stream->buffer, g_aligned_free);
        return true;
    }
    if (!stream->buffer)
        stream->buffer = g_aligned_alloc(window_bytes(stream), 1, WINDOW_ALIGNMENT);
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
