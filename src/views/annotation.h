/* A function's instructions and source lines, with what each of them cost. */
#pragma once

#include "profile/totals.h"
#include "symbols/symbolizer.h"
#include "views/sources.h"

/* An instruction, or a line of source. */
typedef struct {
    uint64_t address; /* of an instruction */
    uint64_t target;  /* of its jump or call, or 0 */
    const char *text; /* NULL if the binary or the source is not at hand */
    const char *file; /* or NULL */
    uint32_t line;    /* or 0 */
    uint64_t *values; /* by metric; NULL if there was no sample here */
} AnnotatedRow;

/* One body of code. Borrows the profile's strings. */
typedef struct {
    const Profile *profile;
    const char *function;
    const char *binary;
    uint64_t *self;       /* by metric */
    Amount *wholes;       /* of the profile, by metric */
    GArray *instructions; /* of AnnotatedRow, by address */
    GArray *lines;        /* of AnnotatedRow, by file and line, with some lines around them */
    GPtrArray *notes;     /* what is missing, and the remedy */
    GStringChunk *strings;
} Annotation;

typedef struct {
    const char *function; /* an inlined function stands for those that it lies in */
    const char *binary;   /* its exact path; or NULL for any */
    Symbolizer *symbolizer;
    const SourceOptions *sources; /* NULL: read no source */
    char *const *objdump;         /* or NULL */
    size_t limit;                 /* the most bodies to annotate; or 0 */
    const Grouping *grouping;     /* of the profile by function, if the caller has one */
} AnnotateOptions;

/* An array of Annotation, hottest first. The profile is named; it gains the functions' code. */
GPtrArray *annotate(Profile *profile, const AnnotateOptions *options, GError **error);

/* The annotation's line of source, or NULL. */
const AnnotatedRow *annotation_find_line(const Annotation *annotation, const char *file,
                                         uint32_t line);

static inline uint64_t annotated_value(const AnnotatedRow *row, MetricId metric)
{
    return row->values ? row->values[metric] : 0;
}
