/* A function's instructions and source lines, with what each of them cost. */
#pragma once

#include "symbols/symbolizer.h"
#include "views/function_index.h"
#include "views/source_cache.h"

/* An instruction, or a line of source. */
typedef struct {
    uint64_t address;          /* of an instruction */
    uint64_t target;           /* of its jump or call, or 0 */
    const char *text;          /* NULL if the binary or the source is not at hand */
    const char *file;          /* or NULL */
    uint32_t line;             /* or 0 */
    uint32_t last_sample : 31; /* counts a recursive stack once */
    bool is_in_own_file : 1;   /* of a line */
    uint64_t *values;          /* by metric; NULL if there was no sample here */
    uint64_t *totals;          /* the same, with what is called from here or inlined here */
    GPtrArray *callees;        /* the names of those functions; or NULL */
} AnnotatedRow;

/*
 * One body of code. Where the function is inlined, the instructions are all those of the function
 * that holds it, but the figures and lines are only its own. Borrows the profile.
 */
typedef struct {
    const Profile *profile;
    const char *function; /* the real one */
    const char *inlined;  /* the one that was asked for, if it is inlined here; or NULL */
    const char *binary;
    const char *file;     /* where the function is written; or NULL */
    uint64_t *self;       /* by metric */
    Amount *wholes;       /* of the profile, by metric */
    GArray *instructions; /* of AnnotatedRow, by address */
    GArray *lines;        /* likewise, by file (its own first) and line, with some around them */
    GPtrArray *notes;     /* what is missing, and the remedy */
    GStringChunk *strings;
} Annotation;

typedef struct {
    const char *function;
    const char *binary; /* see function_index_find() */
    Symbolizer *symbolizer;
    const SourceOptions *sources; /* NULL: read no source */
    char *const *objdump;         /* or NULL */
    size_t limit;                 /* the most bodies to annotate; or 0 */
    /* For a caller who annotates many functions; each may be NULL. */
    const FunctionIndex *index; /* of the profile by function, with inlined ones */
    SourceCache *source_cache;
} AnnotateOptions;

/*
 * An array of Annotation, hottest first. The profile is named; it gains the functions' code.
 * `left_out`, which may be NULL, gets the number of bodies past the limit.
 */
GPtrArray *annotate(Profile *profile, const AnnotateOptions *options, size_t *left_out,
                    GError **error);

/* The annotation's line of source, or NULL. */
const AnnotatedRow *annotation_find_line(const Annotation *annotation, const char *file,
                                         uint32_t line);

static inline uint64_t annotated_value(const AnnotatedRow *row, MetricId metric)
{
    return row->values ? row->values[metric] : 0;
}
