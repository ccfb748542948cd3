/* The file `task.txt` and the maps: which program each thread ran, and where its code was. */
#pragma once

#include "formats/uftrace/images.h"

typedef struct {
    uint64_t start;
    uint64_t end;  /* not known for a library that dlopen() loaded */
    uint64_t time; /* of that dlopen() */
    Image *image;
} ImageMapping;

/* One program image: from the start of the trace, or from an exec. */
typedef struct {
    uint32_t number;
    uint64_t time;
    char *id;
    char *program;
    GArray *mappings; /* of ImageMapping; NULL until first used */
    GArray *loaded;   /* of ImageMapping, by time */
} UftraceSession;

typedef struct {
    uint32_t pid;
    uint32_t parent; /* zero unless it was forked while traced */
    uint64_t fork_time;
    uint32_t thread_count;
    GPtrArray *sessions; /* its own, by time */
} TracedProcess;

typedef struct {
    char *directory;
    bool has_relative_symbols;
    GHashTable *processes;   /* by pid */
    GHashTable *thread_pids; /* by tid */
    GHashTable *sessions;    /* by id */
    GHashTable *images;      /* by path and build id */
} Tasks;

/* What addresses mean to a thread for a time. */
typedef struct {
    UftraceSession *session; /* or NULL */
    uint32_t loaded;         /* how many of the session's libraries had been loaded */
    uint64_t until;          /* the last nanosecond of that time */
} AddressView;

typedef struct {
    Image *image;              /* or NULL */
    const ImageSymbol *symbol; /* or NULL */
} CodePlace;

Tasks *tasks_read(const char *directory, bool has_relative_symbols, GError **error);
void tasks_free(Tasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tasks, tasks_free)

/* A thread that the file does not list is taken for a process. */
TracedProcess *tasks_process_of(Tasks *tasks, uint32_t tid);

AddressView tasks_view(const Tasks *tasks, const TracedProcess *process, uint64_t time);
CodePlace tasks_locate(Tasks *tasks, const AddressView *view, uint64_t address);
