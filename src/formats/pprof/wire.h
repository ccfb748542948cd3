/*
 * The top level of a pprof file, one field at a time. protobuf-c packs and unpacks each field's
 * message; given the whole file it would hold many times the file's size in small allocations.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <pprof.pb-c.h>

/* The numbers of Profile's fields in pprof.proto. */
enum {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE = 2,
    FIELD_MAPPING = 3,
    FIELD_LOCATION = 4,
    FIELD_FUNCTION = 5,
    FIELD_STRING = 6,
    FIELD_TIME = 9,
    FIELD_DURATION = 10,
    FIELD_COMMENT = 13,
    FIELD_DEFAULT_TYPE = 14,
    FIELD_RECORDING = 1000,
    FIELD_FACT = 1001,
    FIELD_PART = 1002,
    FIELD_CODE = 1003,
};

#define COUNT_SUFFIX "_samples"
#define BRANCHES_TYPE "taken_branches"
#define MISPREDICTS_TYPE "mispredicted_branches"
#define RANGES_TYPE "fallthrough_ranges"

typedef struct {
    uint64_t number;
    ProtobufCWireType type;
    uint64_t value; /* of a number */
    Cursor content; /* of a string or a message */
} WireField;

typedef enum { WIRE_FIELD, WIRE_END, WIRE_CUT, WIRE_CORRUPT } WireStatus;

WireStatus wire_next(Cursor *cursor, WireField *field);

void wire_put_number(GString *out, unsigned field, uint64_t value);
void wire_put_string(GString *out, unsigned field, const char *text);
void wire_put_message(GString *out, unsigned field, const ProtobufCMessage *message);

/* Holds one unpacked message at a time. Starts zeroed. */
typedef struct {
    uint8_t *block;
    size_t used;
    GSList *large;
} Unpacker;

void unpacker_clear(Unpacker *unpacker);

/* The field's message, valid until the next call; NULL if it is malformed. */
const void *unpacker_unpack(Unpacker *unpacker, const ProtobufCMessageDescriptor *type,
                            const WireField *field);
