#include "rewrite/elf/origin.h"

#include "base/order.h"
#include "base/text.h"
#include "rewrite/elf/buffer.h"
#include "rewrite/elf/encoded.h"
#include "symbols/elf_file.h"

#define ORIGIN_OWNER "perfsmith"
/* The note's type is the version of its layout. */
enum { ORIGIN_VERSION = 1 };

GByteArray *origin_encode(const char *identity, const GArray *runs)
{
    g_autoptr(GByteArray) content = g_byte_array_new();
    put_string(content, identity);
    OriginRun last = {0};
    for (size_t i = 0; i < runs->len; i++) {
        OriginRun run = g_array_index(runs, OriginRun, i);
        uint32_t gap = run.address - (last.address + last.size);
        put_varint(content, (uint64_t)run.size << 2 | (gap > 0) << 1 | run.is_added_jump);
        if (gap > 0)
            put_varint(content, gap);
        put_signed_varint(content, (int64_t)run.original - (last.original + last.size));
        put_varint(content, run.original + run.size - run.last_original);
        last = run;
    }
    GByteArray *section = g_byte_array_new();
    put_note(section, ORIGIN_OWNER, ORIGIN_VERSION, content);
    return section;
}

static bool read_runs(Cursor *content, GArray *runs)
{
    OriginRun last = {0};
    while (cursor_left(content) > 0) {
        uint64_t head = cursor_varint(content);
        uint64_t gap = head & 2 ? cursor_varint(content) : 0;
        uint64_t address = (uint64_t)last.address + last.size + MIN(gap, ADDRESS_LIMIT);
        uint64_t original = last.original + last.size + (uint64_t)cursor_signed_varint(content);
        uint64_t size = head >> 2;
        uint64_t last_size = cursor_varint(content);
        if (address + size >= ADDRESS_LIMIT || original >= ADDRESS_LIMIT || last_size > size)
            return false;
        last = (OriginRun){address, size, original, original + size - last_size, head & 1};
        g_array_append_val(runs, last);
    }
    return !content->failed;
}

bool origin_read(const ElfImage *image, Origin *origin, GError **error)
{
    Cursor notes = image_section_cursor(image, image_section(image, ORIGIN_SECTION));
    Note note;
    if (!cursor_note(&notes, &note) || !g_str_equal(note.owner, ORIGIN_OWNER))
        return fail(error, ERROR_UNSUPPORTED, "it has no note that says what it was made from");
    if (note.type != ORIGIN_VERSION)
        return fail(error, ERROR_UNSUPPORTED, "it was made by a later perfsmith");
    origin->identity = g_strdup(cursor_string(&note.content));
    origin->runs = g_array_new(FALSE, FALSE, sizeof(OriginRun));
    return read_runs(&note.content, origin->runs) ||
           fail(error, ERROR_CORRUPT, "its section " ORIGIN_SECTION " is damaged");
}

void origin_clear(Origin *origin)
{
    g_clear_pointer(&origin->identity, g_free);
    g_clear_pointer(&origin->runs, g_array_unref);
}

const OriginRun *origin_find(const Origin *origin, uint64_t address)
{
    const OriginRun *runs = (const OriginRun *)origin->runs->data;
    size_t before = COUNT_LEADING(i, origin->runs->len, runs[i].address <= address);
    if (before == 0 || address - runs[before - 1].address >= runs[before - 1].size)
        return NULL;
    return &runs[before - 1];
}

char *origin_identity_of(const ElfImage *image)
{
    Span id = image_build_id(image);
    if (span_size(id) > 0)
        return text_hex(image_bytes(image, id.start, span_size(id)), span_size(id));
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, image->content);
    return g_strconcat(CONTENT_HASH_PREFIX, hash, NULL);
}
