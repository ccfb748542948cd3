/* What a perf.data file says about its recording, wherever in the file it says it. */
#pragma once

#include "formats/perf_data/perf_file.h"

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_VERSION = 5,
    FEATURE_MACHINE = 6,
    FEATURE_CPU = 8,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
    FEATURE_COUNT = 256,
};

typedef struct {
    GPtrArray *events;   /* of PerfEvent */
    IdTable event_index; /* id to index */
    size_t id_count;
    GHashTable *build_ids; /* path to hex, or to NULL if it has several */
    GHashTable *facts;     /* name to text */
    bool is_directory;
    uint64_t clock_time; /* one moment by the records' clock and by the wall's, or zeros */
    uint64_t wall_time;
} Header;

void header_init(Header *header);
void header_clear(Header *header);

/* `attr` is as long as the file has it; `ids` are u64. */
bool header_add_event(Header *header, Cursor attr, Cursor ids, GError **error);

/* Unknown features are passed over. False if the feature is malformed; what was good is kept. */
bool header_read_feature(Header *header, uint64_t feature, Cursor body);

/* One entry of the table of build ids, without its record header. */
bool header_read_build_id(Header *header, uint16_t misc, Cursor body);

/* The two records by which a pipe names its events. */
void header_read_event_type(Header *header, Cursor body);
void header_read_event_update(Header *header, Cursor body);

/* Names the events that the file has not named. */
void header_finish(Header *header);
