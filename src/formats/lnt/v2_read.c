/* Version 2: a table of sections. Only a request for code decompresses anything. */
#include "base/cursor.h"
#include "formats/compress.h"
#include "formats/lnt/versions.h"

static const char *const section_names[SECTION_COUNT] = {
    "header",         "counter names", "top-level counters", "line counters",
    "line addresses", "line text",     "text pool",          "functions",
};

typedef struct {
    LntProfile *profile;
    const uint8_t *file;
    Cursor sections[SECTION_COUNT];
    GPtrArray *counter_names;
} V2Reader;

static const char *read_string(LntProfile *profile, Cursor *cursor)
{
    size_t length;
    const char *bytes = cursor_until(cursor, '\n', &length);
    g_autofree char *text = g_strndup(bytes ? bytes : "", length);
    return lnt_intern(profile, text);
}

static LntNumber read_float(Cursor *cursor)
{
    uint64_t stored = cursor_varint(cursor);
    cursor->failed |= stored > INT32_MAX;
    uint32_t bits = (uint32_t)stored;
    float value;
    memcpy(&value, &bits, sizeof value);
    return (LntNumber){value};
}

static bool read_table(V2Reader *reader, GBytes *content, GError **error)
{
    Cursor cursor = cursor_over(reader->file, g_bytes_get_size(content));
    uint64_t offsets[SECTION_COUNT];
    uint64_t sizes[SECTION_COUNT];
    cursor_varint(&cursor);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        offsets[i] = cursor_varint(&cursor);
        sizes[i] = cursor_varint(&cursor);
        if (i == SECTION_TEXT_POOL && *read_string(reader->profile, &cursor) != '\0')
            return fail(error, ERROR_UNSUPPORTED, "it keeps its text pool in another file");
    }
    if (cursor.failed)
        return fail(error, ERROR_CORRUPT, "its table of sections breaks off at offset %zu",
                    cursor.position);
    Cursor body = cursor_slice(&cursor, cursor_left(&cursor));
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        size_t start = MIN(offsets[i], body.size);
        size_t size = MIN(sizes[i], body.size - start);
        reader->profile->is_cut |= size < sizes[i];
        reader->sections[i] = cursor_over(body.data + start, size);
        if (i >= SECTION_FIRST_OF_CODE && i <= SECTION_TEXT_POOL)
            reader->profile->packed[i - SECTION_FIRST_OF_CODE] =
                g_bytes_new_from_bytes(content, body.data + start - reader->file, size);
    }
    return true;
}

static bool check_section(const V2Reader *reader, size_t index, GError **error)
{
    const Cursor *cursor = &reader->sections[index];
    if (!cursor->failed)
        return true;
    return fail(error, ERROR_CORRUPT, "its %s section is %s at offset %zu", section_names[index],
                reader->profile->is_cut ? "cut short" : "corrupt",
                (size_t)(cursor->data - reader->file) + cursor->position);
}

static void read_counters(const V2Reader *reader, Cursor *cursor, bool are_totals, GArray *counters)
{
    uint64_t count = cursor_varint(cursor);
    cursor->failed |= count > reader->counter_names->len;
    for (; count > 0 && !cursor->failed; count--) {
        uint64_t index = cursor_varint(cursor);
        LntNumber number = are_totals ? lnt_integer(cursor_varint(cursor)) : read_float(cursor);
        cursor->failed |= index >= reader->counter_names->len;
        if (!cursor->failed)
            g_array_append_vals(counters,
                                &(LntCounter){reader->counter_names->pdata[index], number}, 1);
    }
}

static bool read_function(V2Reader *reader, Cursor *cursor, GError **error)
{
    LntProfile *profile = reader->profile;
    LntFunction read = {.name = read_string(profile, cursor)};
    read.length = cursor_varint(cursor);
    for (size_t i = 0; i < G_N_ELEMENTS(read.stored_at); i++)
        read.stored_at[i] = cursor_varint(cursor);
    g_autoptr(GArray) counters = g_array_new(FALSE, FALSE, sizeof(LntCounter));
    read_counters(reader, cursor, false, counters);
    cursor->failed |= g_hash_table_contains(profile->by_name, read.name);
    if (cursor->failed)
        return true;

    LntFunction *function = lnt_add_function(profile, read.name);
    function->length = MIN(read.length, UINT32_MAX);
    memcpy(function->stored_at, read.stored_at, sizeof read.stored_at);
    g_array_unref(function->counters);
    function->counters = lnt_sorted_counters(counters);
    profile->size.instructions += function->length;
    profile->size.counters += (function->length + 1) * counters->len;
    for (size_t i = 0; i < counters->len && profile->size.text_bytes <= LNT_MAX_DECOMPRESSED; i++)
        profile->size.text_bytes += (function->length + 1) * strlen(lnt_counter(counters, i)->name);
    return lnt_size_within_limits(&profile->size, error);
}

static bool read_sections(V2Reader *reader, GError **error)
{
    LntProfile *profile = reader->profile;
    profile->disassembly_format = read_string(profile, &reader->sections[SECTION_HEADER]);
    Cursor *names = &reader->sections[SECTION_COUNTER_NAMES];
    for (uint64_t left = cursor_varint(names); left > 0 && !names->failed; left--)
        g_ptr_array_add(reader->counter_names, (char *)read_string(profile, names));
    read_counters(reader, &reader->sections[SECTION_TOTALS], true, profile->counters);
    for (size_t i = 0; i <= SECTION_TOTALS; i++) {
        if (!check_section(reader, i, error))
            return false;
    }
    Cursor *functions = &reader->sections[SECTION_FUNCTIONS];
    for (uint64_t left = cursor_varint(functions); left > 0 && !functions->failed; left--) {
        if (!read_function(reader, functions, error))
            return false;
    }
    return profile->is_cut || check_section(reader, SECTION_FUNCTIONS, error);
}

LntProfile *lnt_v2_read(GBytes *content, GError **error)
{
    g_autoptr(LntProfile) profile = lnt_profile_new(2);
    g_autoptr(GPtrArray) counter_names = g_ptr_array_new();
    V2Reader reader = {profile, g_bytes_get_data(content, NULL), .counter_names = counter_names};
    if (!read_table(&reader, content, error) || !read_sections(&reader, error))
        return NULL;
    return g_steal_pointer(&profile);
}

/* With each line end made a NUL, the pool's texts are used in place. */
static GBytes *terminate_texts(GBytes *pool)
{
    size_t size;
    char *texts = g_bytes_unref_to_data(pool, &size);
    for (size_t i = 0; i < size; i++) {
        if (texts[i] == '\n')
            texts[i] = '\0';
    }
    return g_bytes_new_take(texts, size);
}

static bool open_code(LntProfile *profile, size_t section, Cursor *cursor, GError **error)
{
    if (!profile->unpacked[section]) {
        GBytes *packed = profile->packed[section];
        GBytes *plain = bzip2_decompress(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed),
                                         LNT_MAX_DECOMPRESSED, error);
        if (!plain) {
            g_prefix_error(error,
                           "the %s section: ", section_names[SECTION_FIRST_OF_CODE + section]);
            return false;
        }
        profile->unpacked[section] = section == LNT_TEXT_POOL ? terminate_texts(plain) : plain;
    }
    GBytes *unpacked = profile->unpacked[section];
    *cursor = cursor_over(g_bytes_get_data(unpacked, NULL), g_bytes_get_size(unpacked));
    return true;
}

static bool check_code(const LntFunction *function, const Cursor *cursors, GError **error)
{
    for (size_t i = 0; i < LNT_CODE_SECTIONS; i++) {
        if (cursors[i].failed)
            return fail(error, ERROR_CORRUPT,
                        "the %s section is corrupt at uncompressed offset %zu, in function '%s'",
                        section_names[SECTION_FIRST_OF_CODE + i], cursors[i].position,
                        function->name);
    }
    return true;
}

bool lnt_load_code(LntProfile *profile, LntFunction *function, GError **error)
{
    if (function->instructions->len == function->length)
        return true;
    Cursor cursors[LNT_CODE_SECTIONS];
    for (size_t i = 0; i < LNT_CODE_SECTIONS; i++) {
        if (!open_code(profile, i, &cursors[i], error))
            return false;
        if (i != LNT_TEXT_POOL)
            cursor_seek(&cursors[i], function->stored_at[i]);
    }
    g_array_set_size(function->instructions, 0);
    uint64_t address = 0;
    for (size_t i = 0; i < function->length; i++) {
        address += cursor_varint(&cursors[LNT_LINE_ADDRESSES]);
        cursor_seek(&cursors[LNT_TEXT_POOL], cursor_varint(&cursors[LNT_LINE_TEXT]));
        size_t length;
        lnt_add_instruction(function, address,
                            cursor_until(&cursors[LNT_TEXT_POOL], '\0', &length));
        for (size_t j = 0; j < function->counters->len; j++)
            lnt_add_line_counter(function, &(LntCounter){lnt_counter(function->counters, j)->name,
                                                         read_float(&cursors[LNT_LINE_COUNTERS])});
        profile->size.text_bytes += length;
        if (!check_code(function, cursors, error) ||
            !lnt_size_within_limits(&profile->size, error)) {
            g_array_set_size(function->instructions, 0);
            return false;
        }
    }
    return true;
}
