/* Writes perf.data for tests, in each of its forms. */
#pragma once

#include "events/records.h"

#include <glib.h>

typedef struct {
    bool big_endian;
    bool short_words; /* the writer's `long` has 32 bits */
    bool pipe;
    unsigned compressed_type; /* 0, 81 or 83 */
    unsigned attr_size;       /* default 128 */
} PerfForm;

/* Event N has the ids 100 * (N + 1) and the one after. */
typedef struct {
    const char *name; /* NULL: the file does not name it */
    uint32_t type;
    uint64_t config;
    uint64_t sample_type; /* beyond IDENTIFIER, IP, TID and TIME */
    uint64_t read_format;
    uint64_t branch_sample_type;
    uint64_t period;
    uint64_t flags; /* the attr's bit-fields, numbered as on x86; sample_id_all is added */
} WrittenEvent;

typedef struct {
    PerfForm form;
    const WrittenEvent *events;
    size_t event_count;
    GByteArray *records;
    GByteArray *build_ids;
    size_t record_start;
} PerfWriter;

PerfWriter perf_writer_new(PerfForm form, const WrittenEvent *events, size_t count);

/* Frees the writer. */
GBytes *perf_writer_finish(PerfWriter *writer);

/* A record is begun, filled and ended. */
void put_begin(PerfWriter *writer, uint32_t type, uint16_t misc);
void put_number(PerfWriter *writer, uint64_t value, size_t size);
void put_words(PerfWriter *writer, const uint64_t *words, size_t count);
void put_end(PerfWriter *writer);

#define PUT_WORDS(writer, ...) \
    put_words(writer, (uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__} / sizeof(uint64_t))

/* Writes the fields up to the time. The caller adds the event's others, and ends the record. */
void put_sample_start(PerfWriter *writer, size_t event, const PerfSample *sample);

/* A whole record. A map is an MMAP2 if it has a build id or an inode, and else an MMAP. */
void put_change(PerfWriter *writer, const Change *change);

/* Adds an entry to the table of build ids. Without `states_size` the id is only padded. */
void put_build_id(PerfWriter *writer, const char *path, const char *id, bool states_size);
