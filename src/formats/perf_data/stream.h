/* One run of perf.data records: a file's data section, a pipe, or a directory's data.N. */
#pragma once

#include "formats/perf_data/perf_file.h"

/* The records that perf adds to the kernel's. */
enum {
    RECORD_FIRST_OF_PERF = 64,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

typedef struct {
    Cursor records;       /* its position is the offset in the file */
    bool may_end_in_text; /* a pipe that was captured along with perf's messages */

    /* What the last walk found. */
    bool is_cut;
    bool has_hardware_trace;
    size_t end; /* of the last whole record */
} Stream;

/* Visits the kernel's records, decompressed. */
bool stream_walk(Stream *stream, PerfVisitor visit, void *data, GError **error);

/* Visits perf's own records, which are never compressed. */
bool stream_walk_header(Stream *stream, PerfVisitor visit, void *data, GError **error);
