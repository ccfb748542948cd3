/* What the parts of the pprof reader share. */
#pragma once

#include "formats/pprof/wire.h"
#include "profile/profile.h"

/* One sample type: a column of every sample's values. */
typedef struct {
    Metric metric;
    Pprof__Role role;
    MetricId id;      /* of a value column */
    uint32_t partner; /* a value's count column, a branch's mispredicts column, or ID_NONE */
} ValueColumn;

typedef struct {
    Profile *profile;
    uint32_t version; /* 0 in another program's file */
    bool is_cut;
    const char *problem; /* with the field at hand */
    Unpacker unpacker;

    GPtrArray *strings;
    uint64_t default_type;
    GString *text;
    GArray *columns;                                       /* of ValueColumn */
    GArray *mappings;                                      /* of MappedModule */
    GArray *functions;                                     /* of Frame */
    IdTable mapping_index, function_index, location_index; /* by the file's ids */
    GArray *frames;
    GArray *stack;
    uint64_t negative_values;
} Decoder;

typedef struct {
    ModuleId module;
    uint64_t bias; /* an address plus this is an offset */
} MappedModule;

/* Index 0, and what the end of a cut file would have held, are NULL. */
const char *decoder_string(Decoder *decoder, uint64_t index);

/* Each takes one message into the profile, or sets `problem`. */
void decode_sample_type(Decoder *decoder, const void *message);
void decode_sample(Decoder *decoder, const void *message);
void decode_mapping(Decoder *decoder, const void *message);
void decode_function(Decoder *decoder, const void *message);
void decode_location(Decoder *decoder, const void *message);
void decode_code(Decoder *decoder, const void *message);

/* Makes metrics of the sample types, once all are known. */
void decoder_add_metrics(Decoder *decoder);
