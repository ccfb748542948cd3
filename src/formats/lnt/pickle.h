/*
 * Python pickles of protocols 0 to 5, as far as they hold plain data. The opcodes that import or
 * call are refused, so nothing is ever executed.
 */
#pragma once

#include "base/id_table.h"
#include "formats/lnt/model.h"

typedef enum {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_FLOAT = 'F',
    OP_BINFLOAT = 'G',
    OP_INT = 'I',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_LONG = 'L',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_STRING = 'S',
    OP_BINSTRING = 'T',
    OP_SHORT_BINSTRING = 'U',
    OP_UNICODE = 'V',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_DICT = 'd',
    OP_APPENDS = 'e',
    OP_GET = 'g',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_LIST = 'l',
    OP_PUT = 'p',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_BINUNICODE8 = 0x8d,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
} PickleOpcode;

typedef enum { PICKLE_NONE, PICKLE_NUMBER, PICKLE_STRING, PICKLE_LIST, PICKLE_DICT } PickleKind;

typedef struct {
    PickleKind kind;
    uint32_t length; /* bytes of a string, items of a list, keys plus values of a dict */
    union {
        LntNumber number;
        const char *text;
        uint32_t *items; /* ids; a dict's keys, which are strings, alternate with its values */
    };
} PickleValue;

typedef struct {
    GArray *values; /* of PickleValue, by id */
    GArray *stack;  /* of ids: ends with the result, or else holds what a cut pickle left */
    IdTable keys;   /* a key's text and its dict's id, to its position among the items */
    bool is_cut;
} Pickle;

/* Strings are interned in `strings`. Tuples become lists, and booleans numbers. */
Pickle *pickle_parse(GBytes *content, GStringChunk *strings, GError **error);
void pickle_free(Pickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pickle, pickle_free)

static inline const PickleValue *pickle_value(const Pickle *pickle, uint32_t id)
{
    return &g_array_index(pickle->values, PickleValue, id);
}

static inline const PickleValue *pickle_item(const Pickle *pickle, const PickleValue *container,
                                             size_t index)
{
    return pickle_value(pickle, container->items[index]);
}

/* The value under an interned key; NULL if there is none, or `dict` is not a dict. */
const PickleValue *pickle_lookup(const Pickle *pickle, const PickleValue *dict, const char *key);

/* `key` is a string's id. */
void pickle_set_item(Pickle *pickle, uint32_t dict, uint32_t key, uint32_t value);
