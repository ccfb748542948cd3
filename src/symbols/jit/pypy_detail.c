/* A trace's bytes and lines, which a PyPy log has under jit-backend-dump and jit-log-opt. */
#include "symbols/files/line_reader.h"
#include "symbols/jit/parsers.h"

#include <elf.h>
#include <stdlib.h>
#include <unistd.h>

/* Room for "CODE_DUMP @ADDRESS +0  " before the digits. */
enum { MAX_DUMP_PREFIX = 64 };

static void add_bytes(int fd, const JitPiece *piece, GByteArray *bytes)
{
    size_t size = piece->end - piece->start;
    size_t wanted = MAX_DUMP_PREFIX + 2 * (piece->lead_in + size);
    g_autofree char *line = g_malloc0(wanted + 1);
    const char *zero = pread(fd, line, wanted, piece->bytes_at) > 0 ? strstr(line, " +0 ") : NULL;
    if (!zero)
        return;
    const char *digits = zero + strlen(" +0 ");
    digits += strspn(digits, " ");
    if (strspn(digits, "0123456789ABCDEFabcdef") < 2 * (piece->lead_in + size))
        return;
    digits += 2 * piece->lead_in;
    g_byte_array_set_size(bytes, size);
    for (size_t i = 0; i < size; i++)
        bytes->data[i] =
            g_ascii_xdigit_value(digits[2 * i]) << 4 | g_ascii_xdigit_value(digits[2 * i + 1]);
}

/* "debug_merge_point(0, 0, 'POSITION')" tells where the operations "+OFFSET: ..." after it are. */
static void add_lines(int fd, const JitPiece *piece, JitDescription *description)
{
    g_auto(LineReader) reader = line_reader_at(fd, piece->lines_at);
    g_autofree char *file = NULL;
    uint32_t line = 0;
    bool has_moved = false;
    for (char *text; (text = line_reader_next(&reader, true)) && !strstr(text, "] jit-log-opt-");) {
        const char *function, *path;
        char *quote = take_prefix(&text, "debug_merge_point(") ? strchr(text, '\'') : NULL;
        uint32_t new_line;
        if (quote && pypy_split_position(quote + 1, &function, &path, &new_line)) {
            has_moved |= new_line != line || g_strcmp0(path, file) != 0;
            g_free(file);
            file = g_strdup(path);
            line = new_line;
        } else if (has_moved && take_prefix(&text, "+")) {
            uint64_t offset = strtoull(text, NULL, 10) - piece->lead_in;
            if (offset < piece->end - piece->start)
                jit_description_add_line(description, offset, file, line);
            has_moved = false;
        }
    }
}

void pypy_add_detail(int fd, const JitPiece *piece, JitDescription *description)
{
    /* A log is read for its bytes only while recording, so it is this machine's. */
#if defined(__x86_64__)
    description->machine = EM_X86_64;
#elif defined(__aarch64__)
    description->machine = EM_AARCH64;
#endif
    if (piece->bytes_at)
        add_bytes(fd, piece, description->bytes);
    if (piece->lines_at)
        add_lines(fd, piece, description);
}
