/*
 * Profile formats. Each registers a reader, a writer or both, and is then an INPUT to every view
 * or a target of `export --to`. A cut file gives what it has, with a warning; a corrupt one gives
 * ERROR_CORRUPT with the offset; one past a limit gives ERROR_LIMIT.
 */
#pragma once

#include "base/monitor.h"
#include "base/registry.h"
#include "profile/profile.h"

typedef struct CodeProfile CodeProfile;
typedef struct ElfFile ElfFile;
typedef struct Symbolizer Symbolizer;
typedef struct SourceOptions SourceOptions;
typedef struct WarningLog WarningLog;

typedef struct {
    const char *name; /* for messages */
    const char *path; /* NULL when the bytes did not come from a file */
    GBytes *bytes;    /* the whole file; NULL for a directory */
    /* Finds binaries, for a reader that unwinds or names. NULL: touch no other file. */
    Symbolizer *symbolizer;
    const Monitor *monitor;
    bool ignores_ids; /* a reader may leave out pids and tids, which makes far fewer samples */
    bool ignores_addresses; /* likewise, it may give all of a function one location */
    bool ignores_stacks;    /* and then keep only what profile/caller_totals.h does */
    bool keeps_time;        /* the caller wants time slices, which make reading slower */
} Source;

typedef struct {
    const char *name;
    /* True for a format with no signature of its own, which is tried after all others. */
    bool is_last_resort;
    bool (*recognises)(const Source *source);
    /* Locations need not be named. format_read() puts the source's name before any error. */
    Profile *(*read)(const Source *source, GError **error);
} Reader;

typedef struct {
    const Profile *profile;  /* named */
    const Profile *baseline; /* to compare with, or NULL */
    MetricId metric;         /* for a format that holds only one */
    const char *binary;      /* for a format that is about one binary; NULL: the hottest */
    ElfFile *code_file;      /* for such a format: that binary, and its part of the profile */
    const CodeProfile *code;
    const char *title;
    const char *selection;        /* the options that chose the samples; or NULL */
    bool inlined;                 /* --inline */
    WarningLog *warnings;         /* of `monitor`, for a format that shows them; or NULL */
    const SourceOptions *sources; /* for a format that quotes sources; NULL: quote none */
    Symbolizer *symbolizer;
    const Monitor *monitor;
    /* If set, a writer may hand over its output in pieces, and return only the last. */
    bool (*take_piece)(const char *bytes, size_t size, GError **error);
} Export;

typedef struct {
    const char *name; /* after --to */
    bool is_binary;   /* not for a terminal */
    bool needs_lines;
    bool shows_only_names; /* no address within a function, no process and no thread */
    bool shows_time;
    bool takes_baseline;
    bool is_unfiltered;  /* it hands on a part, which filters leave whole */
    bool chooses_binary; /* by Export.binary, which then filters no samples */
    bool needs_original; /* of that binary, if it is a rewrite */
    bool needs_branches; /* in that binary */
    GBytes *(*write)(const Export *export, GError **error);
} Writer;

#define REGISTER_READER(reader) REGISTRY_ADD(format_readers, reader)
#define REGISTER_WRITER(writer) REGISTRY_ADD(format_writers, writer)

/* Sets the name, path and bytes from a path, or "-". The caller unrefs the bytes. */
bool source_open(Source *source, const char *path, GError **error);

/* Whether some reader would take it. The error is the one that format_read() would give. */
bool format_recognises(const Source *source, GError **error);

/* Tells the format by the content, reads it, and sets the fact "format" to the reader's name. */
Profile *format_read(const Source *source, GError **error);

/* The same for a file, a directory, a pipe, or "-", which gives `source` its name and bytes. */
Profile *format_read_path(const char *path, Source source, GError **error);

/* An unknown name is a usage error that lists the known ones. */
const Writer *format_find_writer(const char *name, GError **error);
