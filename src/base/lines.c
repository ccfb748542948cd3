#include "base/lines.h"

#include "base/file.h"

#include <fcntl.h>

enum { SIZE_LIMIT = 4 << 20 };

size_t lines_mark_size(const void *text, size_t size)
{
    size_t length = strlen(BYTE_ORDER_MARK);
    return size >= length && memcmp(text, BYTE_ORDER_MARK, length) == 0 ? length : 0;
}

/* Not g_string_replace(), which moves the rest of the text for each match. */
static void replace_all(char **text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autofree char *old = *text;
    *text = g_regex_replace_literal(regex, old, -1, 0, replacement, 0, NULL);
}

char *lines_plain_text(GBytes *content, const char *name, GError **error)
{
    size_t size;
    const char *bytes = g_bytes_get_data(content, &size);
    if (size > 0 && memchr(bytes, '\0', size)) {
        set_error(error, ERROR_CORRUPT, "%s is UTF-16, or is not text; save it as UTF-8", name);
        return NULL;
    }
    char *text = g_strndup(size > 0 ? bytes : "", size);
    replace_all(&text, BYTE_ORDER_MARK, "");
    replace_all(&text, NO_BREAK_SPACE, " ");
    replace_all(&text, "\r{1,2}\n|\r", "\n");
    return text;
}

char *lines_read_text(const char *path, size_t limit, GError **error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        set_error_from_errno(error, "cannot open %s", path);
        return NULL;
    }
    g_autoptr(GBytes) content = file_read_fd(fd, path, limit, error);
    return content ? lines_plain_text(content, path, error) : NULL;
}

GStrv lines_read(const char *path, GError **error)
{
    g_autofree char *text = lines_read_text(path, SIZE_LIMIT, error);
    GStrv lines = text ? g_strsplit(text, "\n", -1) : NULL;
    for (char **line = lines; line && *line; line++)
        g_strstrip(*line);
    return lines;
}
