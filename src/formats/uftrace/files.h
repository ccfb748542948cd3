/* The two ways to read a file of a uftrace directory: as lines, or through a small window. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "formats/uftrace/read_ahead.h"

/* The content of a text file as one string, from byte `start`. ERROR_NOT_FOUND if it is absent. */
char *uftrace_read_text(const char *directory, const char *name, size_t start, GError **error);

/* Cuts the next line off `*text`, in place; NULL at the end. */
char *uftrace_next_line(char **text);

/* Holds no descriptor between reads, because a trace may have thousands of threads. */
typedef struct {
    char *path;
    const char *name;
    uint64_t size;
    uint64_t window_offset;
    uint8_t *buffer;
    Cursor window;
    ReadAhead *ahead; /* or NULL */
} Stream;

bool stream_open(Stream *stream, const char *directory, const char *name, GError **error);
void stream_clear(Stream *stream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_clear)

/* Before the first read. That holds a thread and a descriptor; false if the file is too short. */
bool stream_read_ahead(Stream *stream);

/* Moves the window up to the current position. At the end of the file, frees it. */
bool stream_refill(Stream *stream, GError **error);

/* Skips `size` bytes; false, at the end of the file, if it does not have that many. */
bool stream_skip(Stream *stream, uint64_t size);

static inline uint64_t stream_position(const Stream *stream)
{
    return stream->window_offset + stream->window.position;
}

/* Afterwards the window has `size` bytes (a few hundred at most), unless the file ends first. */
static inline bool stream_want(Stream *stream, size_t size, GError **error)
{
    return cursor_left(&stream->window) >= size || stream_refill(stream, error);
}
