#include "base/lines.h"

#include "base/file.h"

#include <fcntl.h>

enum { SIZE_LIMIT = 4 << 20 };

GStrv lines_read(const char *path, GError **error)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        set_error_from_errno(error, "cannot open %s", path);
        return NULL;
    }
    g_autoptr(GBytes) content = file_read_fd(fd, path, SIZE_LIMIT, error);
    if (!content)
        return NULL;
    size_t size;
    const char *bytes = g_bytes_get_data(content, &size);
    g_autoptr(GString) text = g_string_new_len(bytes, size);
    if (strlen(text->str) != size) {
        set_error(error, ERROR_CORRUPT, "%s is not plain text; save it as UTF-8", path);
        return NULL;
    }
    g_autoptr(GRegex) marks = g_regex_new("\\xef\\xbb\\xbf|\\xc2\\xa0", G_REGEX_RAW, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(marks, text->str, -1, 0, " ", 0, NULL);
    GStrv lines = g_regex_split_simple("\r*\n|\r", plain, G_REGEX_RAW, 0);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return lines;
}
