/* The one reader of /proc/PID/maps, and of the lines in smaps that have the same form. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What the kernel puts after the path of a file that has been unlinked. */
#define DELETED_SUFFIX " (deleted)"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;
    bool writable;
    bool executable;
    bool shared;
    char *name; /* within the line; empty for anonymous memory */
} MapsEntry;

/* False for a line of another form. Changes the line: a line end in a path is unescaped. */
bool proc_maps_parse_line(char *line, MapsEntry *entry);

/* Cuts DELETED_SUFFIX off `name`; true if it was there. */
bool proc_maps_cut_deleted(char *name);

typedef struct ProcMaps ProcMaps;

/* Of the thread `tid` of `pid`. One that has ended, or may not be read, has no entries. */
ProcMaps *proc_maps_open(pid_t pid, pid_t tid);
void proc_maps_free(ProcMaps *maps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcMaps, proc_maps_free)

/* The entry's name is valid until the next call. */
bool proc_maps_next(ProcMaps *maps, MapsEntry *entry);
