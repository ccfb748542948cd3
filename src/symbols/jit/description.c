#include "symbols/jit/description.h"

#include "symbols/symbolizer_private.h"

enum { START, SIZE, NAME, SOURCE, LINE, MACHINE, BYTES, LINES, FIELD_COUNT };
enum { ID_DIGITS = 20 };

void jit_detail_init(JitDetail *detail)
{
    *detail = (JitDetail){.bytes = g_byte_array_new()};
    g_variant_builder_init(&detail->lines, G_VARIANT_TYPE("a(uuay)"));
}

void jit_detail_add_line(JitDetail *detail, uint32_t offset, const char *file, uint32_t line)
{
    g_variant_builder_add(&detail->lines, "(uu^ay)", offset, line, file ? file : "");
}

GVariant *jit_description_new(const JitPiece *piece, JitDetail *detail)
{
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(detail->bytes);
    return g_variant_new("(tt^ay^ayuq@aya(uuay))", piece->start, piece->end - piece->start,
                         piece->name, piece->source ? piece->source : "", piece->line,
                         detail->machine,
                         g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, bytes, TRUE),
                         &detail->lines);
}

static int compare_offsets(const void *left, const void *right)
{
    const SourceLine *first = left, *second = right;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

static GArray *source_lines(GVariant *lines, Profile *profile)
{
    if (g_variant_n_children(lines) == 0)
        return NULL;
    GArray *source = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    GVariantIter iterator;
    g_variant_iter_init(&iterator, lines);
    uint32_t offset, line;
    for (char *file; g_variant_iter_next(&iterator, "(uu^ay)", &offset, &line, &file);) {
        SourceLine entry = {offset, *file ? profile_intern(profile, file) : NULL, *file ? line : 0};
        g_array_append_val(source, entry);
        g_free(file);
    }
    g_array_sort(source, compare_offsets);
    return source;
}

/* A hash of everything but the address. */
static char *identity_of(GVariant *description)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    for (size_t field = SIZE; field < FIELD_COUNT; field++) {
        g_autoptr(GVariant) value = g_variant_get_child_value(description, field);
        if (g_variant_get_size(value) > 0 && g_variant_get_data(value))
            g_checksum_update(checksum, g_variant_get_data(value), g_variant_get_size(value));
    }
    return g_strndup(g_checksum_get_string(checksum), ID_DIGITS);
}

PlacedPiece jit_description_place(GVariant *description, Profile *profile)
{
    PlacedPiece placed;
    uint16_t machine;
    g_autofree char *name = NULL, *file = NULL;
    g_autoptr(GVariant) bytes = NULL, lines = NULL;
    g_variant_get(description, "(tt^ay^ayuq@ay@a(uuay))", &placed.start, NULL, &name, &file,
                  &placed.frame.line, &machine, &bytes, &lines);
    g_autofree char *identity = identity_of(description);
    placed.module = profile_add_module(profile, &(Module){MODULE_JIT, JIT_MODULE_NAME, identity});
    placed.frame.function = profile_intern(profile, name);
    placed.frame.file = *file ? profile_intern(profile, file) : NULL;

    size_t size;
    const void *data = g_variant_get_fixed_array(bytes, &size, 1);
    g_autoptr(GBytes) content = size > 0 ? g_bytes_new(data, size) : NULL;
    g_autoptr(GArray) source = source_lines(lines, profile);
    if (content || source)
        profile_add_code(profile, &(FunctionCode){placed.module, name, 0, placed.start, machine,
                                                  content, .source = source});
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
