/* Fields may come in any order, so the file is walked once for each level of reference. */
#include "formats/compress.h"
#include "formats/format.h"
#include "formats/pprof/decoder.h"
#include "formats/pprof/pprof.h"

#include <inttypes.h>

#define MAX_DECOMPRESSED_BYTES (UINT64_C(2) << 30)

enum {
    MAX_SAMPLE_TYPES = 4096,
    MAX_STRINGS = 50 * 1000 * 1000,
    MAX_ENTRY_BYTES = 16 << 20, /* of a message other than a part or a function's code */
    SNIFFED_BYTES = 4096,
    SNIFFED_FIELDS = 8,
};

typedef struct {
    unsigned field;
    const ProtobufCMessageDescriptor *type;
    void (*decode)(Decoder *decoder, const void *message);
} Handler;

static void decode_fact(Decoder *decoder, const void *message)
{
    const Pprof__Fact *fact = message;
    const char *name = decoder_string(decoder, fact->name);
    const char *value = decoder_string(decoder, fact->value);
    if (name && value)
        profile_set_fact(decoder->profile, name, value);
}

static void decode_part(Decoder *decoder, const void *message)
{
    const Pprof__Part *part = message;
    const char *name = decoder_string(decoder, part->name);
    g_autoptr(GBytes) content = g_bytes_new(part->content.data, part->content.len);
    if (name)
        profile_set_part(decoder->profile, name, content);
}

static const Handler definitions[] = {
    {FIELD_SAMPLE_TYPE, &pprof__value_type__descriptor, decode_sample_type},
    {FIELD_MAPPING, &pprof__mapping__descriptor, decode_mapping},
    {FIELD_FUNCTION, &pprof__function__descriptor, decode_function},
    {FIELD_FACT, &pprof__fact__descriptor, decode_fact},
    {FIELD_PART, &pprof__part__descriptor, decode_part},
    {0},
};

static const Handler places[] = {
    {FIELD_LOCATION, &pprof__location__descriptor, decode_location},
    {FIELD_CODE, &pprof__code__descriptor, decode_code},
    {0},
};

static const Handler samples[] = {
    {FIELD_SAMPLE, &pprof__sample__descriptor, decode_sample},
    {0},
};

static bool fail_at(size_t offset, const char *problem, GError **error)
{
    return fail(error, ERROR_CORRUPT, "corrupt pprof data at uncompressed offset %zu: %s", offset,
                problem);
}

static bool within_limits(const Decoder *decoder, const WireField *field, GError **error)
{
    if (decoder->strings->len > MAX_STRINGS)
        return fail(error, ERROR_LIMIT, "it has more than the limit of %d strings", MAX_STRINGS);
    if (decoder->columns->len > MAX_SAMPLE_TYPES)
        return fail(error, ERROR_LIMIT, "it has more than the limit of %d sample types",
                    MAX_SAMPLE_TYPES);
    if (field->number < FIELD_STRING && field->content.size > MAX_ENTRY_BYTES)
        return fail(error, ERROR_LIMIT, "an entry is larger than the limit of %d MiB",
                    MAX_ENTRY_BYTES >> 20);
    return true;
}

static bool walk(Decoder *decoder, Cursor cursor, const Handler *handlers, GError **error)
{
    WireField field;
    for (size_t offset = 0; wire_next(&cursor, &field) == WIRE_FIELD; offset = cursor.position) {
        const Handler *handler = handlers;
        while (handler->field && handler->field != field.number)
            handler++;
        if (!handler->field)
            continue;
        const void *message = unpacker_unpack(&decoder->unpacker, handler->type, &field);
        if (!message)
            return fail_at(offset, "a message is malformed", error);
        handler->decode(decoder, message);
        if (decoder->problem)
            return fail_at(offset, decoder->problem, error);
        if (!within_limits(decoder, &field, error))
            return false;
    }
    return true;
}

static void take_string(Decoder *decoder, const Cursor *content)
{
    g_string_truncate(decoder->text, 0);
    g_string_append_len(decoder->text, (const char *)content->data, content->size);
    g_ptr_array_add(decoder->strings, (char *)profile_intern(decoder->profile, decoder->text->str));
}

static bool take_recording(Decoder *decoder, const WireField *field, size_t offset, GError **error)
{
    const Pprof__Recording *recording =
        unpacker_unpack(&decoder->unpacker, &pprof__recording__descriptor, field);
    if (!recording)
        return fail_at(offset, "the recording's header is malformed", error);
    if (recording->version > RECORDING_VERSION)
        return fail(error, ERROR_UNSUPPORTED,
                    "it is a version %u recording, and this perfsmith reads up to version %d; "
                    "upgrade perfsmith",
                    recording->version, RECORDING_VERSION);
    decoder->version = recording->version;
    decoder->profile->lost_samples = recording->lost_samples;
    return true;
}

/* The first walk: checks the framing, and takes what refers to nothing. */
static bool read_outline(Decoder *decoder, Cursor cursor, GError **error)
{
    WireField field;
    WireStatus status;
    size_t offset = 0;
    for (; (status = wire_next(&cursor, &field)) == WIRE_FIELD; offset = cursor.position) {
        if (field.number == FIELD_STRING && field.content.data)
            take_string(decoder, &field.content);
        else if (field.number == FIELD_TIME)
            decoder->profile->start_ns = (int64_t)field.value;
        else if (field.number == FIELD_DURATION)
            decoder->profile->duration_ns = (int64_t)field.value;
        else if (field.number == FIELD_DEFAULT_TYPE)
            decoder->default_type = field.value;
        else if (field.number == FIELD_RECORDING && !take_recording(decoder, &field, offset, error))
            return false;
        if (!within_limits(decoder, &field, error))
            return false;
    }
    if (status == WIRE_CORRUPT)
        return fail_at(offset, "not a protobuf field", error);
    decoder->is_cut |= status == WIRE_CUT;
    return true;
}

static bool read_fields(Decoder *decoder, Cursor cursor, GError **error)
{
    if (!read_outline(decoder, cursor, error) || !walk(decoder, cursor, definitions, error))
        return false;
    if (decoder->columns->len == 0)
        return fail(error, ERROR_CORRUPT, "the pprof data ends at offset %zu with no sample type",
                    cursor.size);
    decoder_add_metrics(decoder);
    if (decoder->problem)
        return fail(error, ERROR_CORRUPT, "corrupt default sample type: %s", decoder->problem);
    return walk(decoder, cursor, places, error) && walk(decoder, cursor, samples, error);
}

static void decoder_clear(Decoder *decoder)
{
    g_clear_pointer(&decoder->profile, profile_free);
    unpacker_clear(&decoder->unpacker);
    g_ptr_array_unref(decoder->strings);
    g_string_free(decoder->text, TRUE);
    g_array_unref(decoder->columns);
    g_array_unref(decoder->mappings);
    g_array_unref(decoder->functions);
    g_array_unref(decoder->frames);
    g_array_unref(decoder->stack);
    id_table_clear(&decoder->mapping_index);
    id_table_clear(&decoder->function_index);
    id_table_clear(&decoder->location_index);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decoder, decoder_clear)

Profile *pprof_decode(GBytes *content, const Monitor *monitor, GError **error)
{
    g_auto(Decoder) decoder = {
        .profile = profile_new(),
        .strings = g_ptr_array_new(),
        .text = g_string_new(NULL),
        .columns = g_array_new(FALSE, FALSE, sizeof(ValueColumn)),
        .mappings = g_array_new(FALSE, FALSE, sizeof(MappedModule)),
        .functions = g_array_new(FALSE, FALSE, sizeof(Frame)),
        .frames = g_array_new(FALSE, FALSE, sizeof(Frame)),
        .stack = g_array_new(FALSE, FALSE, sizeof(LocationId)),
    };
    g_autoptr(GBytes) plain =
        is_gzip(content) ? inflate_bytes(content, MAX_DECOMPRESSED_BYTES, &decoder.is_cut, error)
                         : g_bytes_ref(content);
    if (!plain)
        return NULL;
    if (!read_fields(&decoder, cursor_over(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain)),
                     error))
        return NULL;
    if (decoder.is_cut)
        monitor_warn(monitor, "the pprof file is cut short after %zu bytes; using what it has",
                     g_bytes_get_size(content));
    if (decoder.negative_values > 0)
        monitor_warn(monitor,
                     "left out %" PRIu64 " negative values; to compare two profiles, give both "
                     "to `perfsmith diff`",
                     decoder.negative_values);
    return g_steal_pointer(&decoder.profile);
}

static bool fits_schema(const WireField *field)
{
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(&pprof__profile__descriptor, field->number);
    if (!known)
        return false;
    if (known->type == PROTOBUF_C_TYPE_MESSAGE || known->type == PROTOBUF_C_TYPE_BYTES)
        return field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    return field->type == PROTOBUF_C_WIRE_TYPE_VARINT || field->number == FIELD_COMMENT;
}

/* pprof has no signature. Its first fields must fit, and hold a byte that text would not. */
static bool starts_like_pprof(const uint8_t *data, size_t size)
{
    Cursor cursor = cursor_over(data, size);
    WireField field;
    for (int count = 0; count < SNIFFED_FIELDS; count++) {
        WireStatus status = wire_next(&cursor, &field);
        if (status == WIRE_CORRUPT || (status == WIRE_FIELD && !fits_schema(&field)))
            return false;
        if (status != WIRE_FIELD && count < 2)
            return false;
    }
    return memchr(data, '\b', cursor.position) || memchr(data, '\0', cursor.position);
}

static bool recognises_pprof(const Source *source)
{
    if (!source->bytes)
        return false;
    if (!is_gzip(source->bytes))
        return starts_like_pprof(g_bytes_get_data(source->bytes, NULL),
                                 g_bytes_get_size(source->bytes));
    uint8_t start[SNIFFED_BYTES];
    return starts_like_pprof(start, inflate_start(source->bytes, start, sizeof start));
}

static Profile *read_pprof(const Source *source, GError **error)
{
    return pprof_decode(source->bytes, source->monitor, error);
}

static const Reader pprof_reader = {
    .name = "pprof",
    .recognises = recognises_pprof,
    .read = read_pprof,
};
REGISTER_READER(pprof_reader);
