/* Build ids: finding one among notes, and comparing two. */
#include "base/cursor.h"
#include "base/text.h"
#include "symbols/elf_file.h"

enum { PERF_BUILD_ID_DIGITS = 40, NOTE_ALIGNMENT = 4 };

static bool is_content_hash(const char *identity)
{
    return g_str_has_prefix(identity, CONTENT_HASH_PREFIX);
}

bool build_ids_equal(const char *left, const char *right)
{
    if (!left || !right || !*left || !*right)
        return false;
    if (is_content_hash(left) || is_content_hash(right))
        return g_str_equal(left, right);
    size_t common = MIN(strlen(left), strlen(right));
    if (g_ascii_strncasecmp(left, right, common) != 0)
        return false;
    const char *rest = left[common] ? left + common : right + common;
    return common == PERF_BUILD_ID_DIGITS || rest[strspn(rest, "0")] == '\0';
}

bool elf_file_has_identity(ElfFile *file, const char *identity)
{
    bool by_content = identity && is_content_hash(identity);
    return build_ids_equal(by_content ? elf_file_identity(file) : elf_file_build_id(file),
                           identity);
}

static const uint8_t *take_padded(Cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    cursor_skip(cursor, MIN(-size % NOTE_ALIGNMENT, cursor_left(cursor)));
    return bytes;
}

char *build_id_from_notes(const void *notes, size_t size)
{
    Cursor cursor = cursor_over(notes, size);
    while (cursor_left(&cursor) > 0) {
        Elf64_Nhdr header;
        cursor_copy(&cursor, &header, sizeof header);
        const uint8_t *owner = take_padded(&cursor, header.n_namesz);
        const uint8_t *id = take_padded(&cursor, header.n_descsz);
        if (owner && id && header.n_type == NT_GNU_BUILD_ID && header.n_descsz > 0 &&
            header.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return text_hex(id, header.n_descsz);
    }
    return NULL;
}
