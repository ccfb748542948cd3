/*
 * The container of perf.data, in its file, pipe and directory forms, compressed or not, and in
 * either byte order. It gives the events, and the kernel's records for events/records.h to decode.
 */
#pragma once

#include "events/records.h"
#include "formats/format.h"

typedef struct {
    struct perf_event_attr attr; /* in our byte order */
    EventLayout layout;
    char *name;        /* as perf shows it */
    bool is_described; /* the name is the file's own, from its EVENT_DESC feature */
    size_t index;
} PerfEvent;

typedef struct PerfFile PerfFile;

bool perf_file_recognises(const Source *source);

/* Reads the header, events and features. `source` must outlive the file. */
PerfFile *perf_file_open(const Source *source, GError **error);
void perf_file_free(PerfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfFile, perf_file_free)

size_t perf_file_event_count(const PerfFile *file);
const PerfEvent *perf_file_event(const PerfFile *file, size_t index);

/* The event with this id, or NULL. */
const PerfEvent *perf_file_event_by_id(const PerfFile *file, uint64_t id);

/* The event whose layout a record has. NULL only for a sample of no known event. */
const PerfEvent *perf_file_event_of(const PerfFile *file, const PerfRecord *record);

/* The build id that the file lists for a mapped path, in hex; or NULL. */
const char *perf_file_build_id(const PerfFile *file, const char *path);

/* Sets the facts that the features give: "host", "kernel", "machine", "command", ... */
void perf_file_copy_facts(const PerfFile *file, Profile *profile);

/* The time since 1970 of a record's time; 0 if the file does not tell. */
int64_t perf_file_wall_time(const PerfFile *file, uint64_t time);

/*
 * The record is valid during the call only. Returning false ends the walk; without an error set,
 * that reports the record as malformed, with its offset.
 */
typedef bool (*PerfVisitor)(void *data, const PerfRecord *record, GError **error);

/*
 * Visits the kernel's records (types below 64) in file order, decompressed. A file can be walked
 * again and again; only the first walk warns, as of a file that is cut short.
 */
bool perf_file_walk(PerfFile *file, PerfVisitor visit, void *data, GError **error);
