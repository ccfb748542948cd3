#include "symbols/jit/description.h"

#include "base/order.h"
#include "symbols/stored_code.h"

enum { ID_DIGITS = 20 };

JitDescription *jit_description_new(uint64_t start, const char *name, const char *source,
                                    uint32_t line)
{
    JitDescription *description = g_new(JitDescription, 1);
    *description = (JitDescription){
        .start = start,
        .name = g_strdup(name),
        .source = g_strdup(source ? source : ""),
        .line = line,
        .bytes = g_byte_array_new(),
        .lines = g_array_new(FALSE, FALSE, sizeof(JitLine)),
        .files = g_ptr_array_new_with_free_func(g_free),
    };
    return description;
}

void jit_description_free(JitDescription *description)
{
    g_free(description->name);
    g_free(description->source);
    g_byte_array_unref(description->bytes);
    g_array_unref(description->lines);
    g_ptr_array_unref(description->files);
    g_free(description);
}

void jit_description_add_line(JitDescription *description, uint32_t offset, const char *file,
                              uint32_t line)
{
    GPtrArray *files = description->files;
    if (file && (files->len == 0 || !g_str_equal(files->pdata[files->len - 1], file)))
        g_ptr_array_add(files, g_strdup(file));
    JitLine entry = {offset, line, file ? files->len - 1 : ID_NONE};
    g_array_append_val(description->lines, entry);
}

DEFINE_ASCENDING(compare_offsets, SourceLine, offset)

static GArray *source_lines(const JitDescription *description)
{
    if (description->lines->len == 0)
        return NULL;
    GArray *source = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    for (size_t i = 0; i < description->lines->len; i++) {
        const JitLine *line = &g_array_index(description->lines, JitLine, i);
        SourceLine entry = {line->offset};
        if (line->file < description->files->len)
            entry = (SourceLine){line->offset, description->files->pdata[line->file], line->line};
        g_array_append_val(source, entry);
    }
    g_array_sort(source, compare_offsets);
    return source;
}

static char *identity_of(const JitDescription *description)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)description->name, strlen(description->name) + 1);
    g_checksum_update(checksum, description->bytes->data, description->bytes->len);
    g_checksum_update(checksum, (const guchar *)description->lines->data,
                      description->lines->len * sizeof(JitLine));
    return g_strndup(g_checksum_get_string(checksum), ID_DIGITS);
}

PlacedPiece jit_description_place(const JitDescription *description, Profile *profile)
{
    g_autofree char *identity = identity_of(description);
    PlacedPiece placed = {
        .module = profile_add_module(profile, &(Module){MODULE_JIT, JIT_MODULE_NAME, identity}),
        .start = description->start,
        .frame = {profile_intern(profile, description->name),
                  *description->source ? profile_intern(profile, description->source) : NULL,
                  description->line},
    };
    const GByteArray *bytes = description->bytes;
    g_autoptr(GBytes) content = bytes->len > 0 ? g_bytes_new(bytes->data, bytes->len) : NULL;
    g_autoptr(GArray) source = source_lines(description);
    if (content || source)
        profile_add_code(profile, &(FunctionCode){placed.module, description->name, 0, placed.start,
                                                  description->machine, content, .source = source});
    return placed;
}

LocationId placed_piece_locate(const PlacedPiece *piece, Profile *profile, uint64_t address)
{
    uint64_t offset = address - piece->start;
    LocationId id = profile_add_location(profile, piece->module, offset);
    if (profile_location(profile, id)->frame_count > 0)
        return id;
    Frame frame = piece->frame;
    uint32_t index = id_table_find(&profile->code_index, 0, piece->module);
    const SourceLine *line =
        index == ID_NONE
            ? NULL
            : function_code_line_at(&g_array_index(profile->code, FunctionCode, index), offset);
    if (line) {
        frame.file = line->file;
        frame.line = line->line;
    }
    profile_set_interned_frames(profile, id, &frame, 1);
    return id;
}
