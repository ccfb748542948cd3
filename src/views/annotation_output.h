/* Annotations as text for people, as a table, and as JSON. */
#pragma once

#include "views/annotation.h"
#include "views/table.h"

typedef struct {
    bool source_only;
    bool shows_all; /* else long runs of rows without samples are folded in a long function */
    bool colour;
} AnnotationStyle;

void annotation_write_text(const Annotation *annotation, const AnnotationStyle *style,
                           GString *out);

/* A row for each instruction, or each line, of the annotations, which are of one profile. */
Table *annotations_table(const GPtrArray *annotations, bool source_only);

/* One object, whose "functions" are the annotations. */
void annotations_write_json(const GPtrArray *annotations, size_t left_out, Json *json);
