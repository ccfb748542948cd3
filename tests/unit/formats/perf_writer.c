#include "formats/perf_writer.h"

#include <zstd.h>

#define COMMON_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

enum {
    SAMPLE_ID_ALL = 1 << 18,
    BUILD_IDS = 2,
    HOST = 3,
    EVENT_NAMES = 12,
    UNKNOWN_FEATURE = 200,
};

static const unsigned features[] = {BUILD_IDS, HOST, EVENT_NAMES, UNKNOWN_FEATURE};

PerfWriter perf_writer_new(PerfForm form, const WrittenEvent *events, size_t count)
{
    form.attr_size = form.attr_size ? form.attr_size : 128;
    return (PerfWriter){form, events, count, g_byte_array_new(), g_byte_array_new()};
}

static void set_number(const PerfWriter *writer, size_t at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        writer->records->data[at + (writer->form.big_endian ? size - 1 - i : i)] = value >> 8 * i;
}

static void put_padded(PerfWriter *writer, const void *bytes, size_t size, size_t padded_size)
{
    size_t at = writer->records->len;
    g_byte_array_set_size(writer->records, at + padded_size);
    for (size_t i = 0; i < padded_size; i++)
        writer->records->data[at + i] = i < size ? ((const uint8_t *)bytes)[i] : 0;
}

static void put_array(PerfWriter *writer, const GByteArray *bytes)
{
    put_padded(writer, bytes->data, bytes->len, bytes->len);
}

void put_number(PerfWriter *writer, uint64_t value, size_t size)
{
    put_padded(writer, "", 0, size);
    set_number(writer, writer->records->len - size, value, size);
}

void put_words(PerfWriter *writer, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(writer, words[i], 8);
}

static void put_pair(PerfWriter *writer, uint32_t first, uint32_t second)
{
    put_number(writer, first, 4);
    put_number(writer, second, 4);
}

static void put_name(PerfWriter *writer, const char *name)
{
    put_padded(writer, name, strlen(name), strlen(name) / 8 * 8 + 8);
}

static void put_counted_name(PerfWriter *writer, const char *name)
{
    put_number(writer, strlen(name) / 8 * 8 + 8, 4);
    put_name(writer, name);
}

void put_begin(PerfWriter *writer, uint32_t type, uint16_t misc)
{
    writer->record_start = writer->records->len;
    put_number(writer, type, 4);
    put_number(writer, misc, 2);
    put_number(writer, 0, 2);
}

void put_end(PerfWriter *writer)
{
    set_number(writer, writer->record_start + 6, writer->records->len - writer->record_start, 2);
}

void put_sample_start(PerfWriter *writer, size_t event, const PerfSample *sample)
{
    put_begin(writer, PERF_RECORD_SAMPLE, sample->mode ? sample->mode : PERF_RECORD_MISC_USER);
    PUT_WORDS(writer, 100 * (event + 1) + sample->cpu, sample->ip);
    put_pair(writer, sample->pid, sample->tid);
    PUT_WORDS(writer, sample->time);
}

static void put_map(PerfWriter *writer, const Change *map)
{
    bool is_second_kind = map->build_id || map->inode;
    put_begin(writer, is_second_kind ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP,
              (map->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                  (map->is_data ? PERF_RECORD_MISC_MMAP_DATA : 0) |
                  (map->build_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
    put_pair(writer, map->pid, map->tid);
    PUT_WORDS(writer, map->start, map->length, map->file_offset);
    if (map->build_id) {
        put_padded(writer, &map->build_id_size, 1, 4);
        put_padded(writer, map->build_id, map->build_id_size, MAX_BUILD_ID_SIZE);
    } else if (map->inode) {
        PUT_WORDS(writer, 0, map->inode, 0);
    }
    if (is_second_kind)
        put_pair(writer, 0, 0);
    put_name(writer, map->name);
}

void put_change(PerfWriter *writer, const Change *change)
{
    if (change->kind == CHANGE_MAP) {
        put_map(writer, change);
    } else if (change->kind == CHANGE_FORK) {
        put_begin(writer, PERF_RECORD_FORK, change->was_running ? PERF_RECORD_MISC_FORK_EXEC : 0);
        put_pair(writer, change->pid, change->parent_pid);
        put_pair(writer, change->tid, change->parent_tid);
        PUT_WORDS(writer, change->time);
    } else {
        put_begin(writer, PERF_RECORD_COMM,
                  change->kind == CHANGE_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
        put_pair(writer, change->pid, change->tid);
        put_name(writer, change->name);
    }
    put_pair(writer, change->pid, change->tid);
    PUT_WORDS(writer, change->time, 100);
    put_end(writer);
}

void put_build_id(PerfWriter *writer, const char *path, const char *id, bool states_size)
{
    PerfWriter table = {writer->form, .records = writer->build_ids};
    put_begin(&table, 0, PERF_RECORD_MISC_USER | (states_size ? 1 << 15 : 0));
    put_number(&table, UINT32_MAX, 4);
    put_padded(&table, id, strlen(id), MAX_BUILD_ID_SIZE);
    put_padded(&table, &(uint8_t){states_size ? strlen(id) : 0}, 1, 4);
    put_name(&table, path);
    put_end(&table);
}

static void put_attr(PerfWriter *out, const WrittenEvent *event)
{
    size_t start = out->records->len;
    uint64_t flags = event->flags | SAMPLE_ID_ALL;
    uint64_t mirrored = 0;
    for (unsigned bit = 0; bit < 64; bit++)
        mirrored |= (flags >> bit & 1) << (63 - bit);
    put_pair(out, event->type, out->form.attr_size);
    PUT_WORDS(out, event->config, event->period, COMMON_FIELDS | event->sample_type,
              event->read_format, out->form.big_endian ? mirrored : flags, 0, 0, 0,
              event->branch_sample_type);
    put_padded(out, "", 0, out->form.attr_size - (out->records->len - start));
}

static void put_ids(PerfWriter *out, size_t event)
{
    PUT_WORDS(out, 100 * (event + 1), 100 * (event + 1) + 1);
}

static void put_feature(PerfWriter *out, unsigned feature)
{
    if (feature == BUILD_IDS)
        put_array(out, out->build_ids);
    else if (feature != EVENT_NAMES)
        put_counted_name(out, "testhost");
    else
        put_pair(out, out->event_count, out->form.attr_size);
    for (size_t i = 0; feature == EVENT_NAMES && i < out->event_count; i++) {
        put_attr(out, &out->events[i]);
        put_number(out, 2, 4);
        put_counted_name(out, out->events[i].name ? out->events[i].name : "");
        put_ids(out, i);
    }
}

/* One zstd stream that is never closed, in chunks that end anywhere, with rounds in between. */
static void put_compressed(PerfWriter *out, const GByteArray *records)
{
    ZSTD_CCtx *encoder = ZSTD_createCCtx();
    for (size_t at = 0; at < records->len;) {
        size_t wanted = g_test_rand_int_range(1, 900);
        ZSTD_inBuffer input = {records->data + at, MIN(wanted, records->len - at)};
        uint8_t packed[1024];
        ZSTD_outBuffer output = {packed, sizeof packed};
        g_assert_cmpuint(ZSTD_compressStream2(encoder, &output, &input, ZSTD_e_flush), ==, 0);
        at += input.size;
        bool is_padded = out->form.compressed_type == 83;
        put_begin(out, out->form.compressed_type, 0);
        if (is_padded)
            PUT_WORDS(out, output.pos);
        put_padded(out, packed, output.pos, is_padded ? (output.pos + 7) / 8 * 8 : output.pos);
        put_end(out);
        put_begin(out, 68, 0);
        put_end(out);
    }
    ZSTD_freeCCtx(encoder);
}

static void put_data(PerfWriter *out, const GByteArray *records)
{
    if (out->form.compressed_type)
        put_compressed(out, records);
    else
        put_array(out, records);
}

static void put_pipe(PerfWriter *out, const GByteArray *records)
{
    PUT_WORDS(out, 16);
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        put_begin(out, 80, 0);
        PUT_WORDS(out, features[i]);
        put_feature(out, features[i]);
        put_end(out);
    }
    for (size_t i = 0; i < out->event_count; i++) {
        put_begin(out, 64, 0);
        put_attr(out, &out->events[i]);
        put_ids(out, i);
        put_end(out);
    }
    put_data(out, records);
}

static void put_file(PerfWriter *out, const GByteArray *records)
{
    enum { HEADER_SIZE = 104, DATA_SIZE_FIELD = 48 };
    size_t entry_size = out->form.attr_size + 16;
    size_t attrs = HEADER_SIZE + 16 * out->event_count;
    size_t data = attrs + entry_size * out->event_count;
    PUT_WORDS(out, HEADER_SIZE, entry_size, attrs, data - attrs, data, 0, 0, 0);
    size_t bits = out->form.short_words ? 32 : 64;
    for (size_t first = 0; first < 256; first += bits) {
        uint64_t word = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
            word |= features[i] - first < bits ? UINT64_C(1) << (features[i] - first) : 0;
        put_number(out, word, bits / 8);
    }
    for (size_t i = 0; i < out->event_count; i++)
        put_ids(out, i);
    for (size_t i = 0; i < out->event_count; i++) {
        put_attr(out, &out->events[i]);
        PUT_WORDS(out, HEADER_SIZE + 16 * i, 16);
    }
    put_data(out, records);
    size_t table = out->records->len;
    set_number(out, DATA_SIZE_FIELD, table - data, 8);
    put_padded(out, "", 0, 16 * G_N_ELEMENTS(features));
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        size_t start = out->records->len;
        put_feature(out, features[i]);
        set_number(out, table + 16 * i, start, 8);
        set_number(out, table + 16 * i + 8, out->records->len - start, 8);
    }
}

GBytes *perf_writer_finish(PerfWriter *writer)
{
    g_autoptr(GByteArray) records = writer->records;
    writer->records = g_byte_array_new();
    PUT_WORDS(writer, UINT64_C(0x32454c4946524550));
    (writer->form.pipe ? put_pipe : put_file)(writer, records);
    g_byte_array_unref(writer->build_ids);
    return g_byte_array_free_to_bytes(writer->records);
}
