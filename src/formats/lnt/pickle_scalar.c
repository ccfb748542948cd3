#include "formats/lnt/pickle_scalar.h"

#include <limits.h>

enum { MAX_CODE_POINT = 0x10ffff, MAX_INTEGER_BYTES = 9 };

static void read_bytes(Cursor *cursor, uint64_t size, GString *text)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    g_string_truncate(text, 0);
    if (bytes)
        g_string_append_len(text, (const char *)bytes, size);
}

void pickle_read_line(Cursor *cursor, GString *text)
{
    size_t length;
    const char *line = cursor_until(cursor, '\n', &length);
    g_string_truncate(text, 0);
    if (line)
        g_string_append_len(text, line, length);
}

static bool set_integer(LntNumber *number, __int128 value)
{
    __int128 magnitude = value < 0 ? -value : value;
    *number = (LntNumber){(double)value, (uint64_t)magnitude, true};
    return magnitude <= UINT64_MAX;
}

static bool parse_integer(GString *text, LntNumber *number)
{
    if (g_str_has_suffix(text->str, "L"))
        g_string_truncate(text, text->len - 1);
    bool is_negative = text->str[0] == '-';
    uint64_t magnitude;
    return g_ascii_string_to_unsigned(text->str + is_negative, 10, 0, UINT64_MAX, &magnitude,
                                      NULL) &&
           set_integer(number, is_negative ? -(__int128)magnitude : magnitude);
}

static bool parse_twos_complement(const GString *bytes, LntNumber *number)
{
    if (bytes->len > MAX_INTEGER_BYTES)
        return false;
    __int128 value = bytes->len > 0 && (int8_t)bytes->str[bytes->len - 1] < 0 ? -1 : 0;
    for (size_t i = bytes->len; i-- > 0;)
        value = value * (1 << CHAR_BIT) + (uint8_t)bytes->str[i];
    return set_integer(number, value);
}

static bool parse_double(const GString *text, LntNumber *number)
{
    char *end;
    number->value = g_ascii_strtod(text->str, &end);
    return text->len > 0 && *end == '\0';
}

static bool take_hex(Cursor *cursor, int digits, uint32_t *value)
{
    *value = 0;
    for (int i = 0; i < digits; i++) {
        int digit = g_ascii_xdigit_value((char)cursor_u8(cursor));
        if (digit < 0)
            return false;
        *value = *value << 4 | digit;
    }
    return true;
}

/* The repr() of a Python 2 string, which has only these escapes. */
static bool unescape_string(Cursor line, GString *text)
{
    if (line.size < 2 || (line.data[0] != '\'' && line.data[0] != '"') ||
        line.data[line.size - 1] != line.data[0])
        return false;
    for (line = cursor_over(line.data + 1, line.size - 2); cursor_left(&line) > 0;) {
        uint32_t byte = cursor_u8(&line);
        if (byte == '\\') {
            byte = cursor_u8(&line);
            if (byte == 'x') {
                if (!take_hex(&line, 2, &byte))
                    return false;
            } else if (byte == 'n' || byte == 'r') {
                byte = byte == 'n' ? '\n' : '\r';
            } else if (byte == 't') {
                byte = '\t';
            }
        }
        g_string_append_c(text, (char)byte);
    }
    return !line.failed;
}

/* Latin-1, with \uXXXX and \UXXXXXXXX. */
static bool unescape_unicode(Cursor line, GString *text)
{
    while (cursor_left(&line) > 0) {
        uint32_t code = cursor_u8(&line);
        if (code == '\\' && cursor_left(&line) > 0 &&
            g_ascii_tolower((char)line.data[line.position]) == 'u' &&
            (!take_hex(&line, cursor_u8(&line) == 'u' ? 4 : 8, &code) || code > MAX_CODE_POINT))
            return false;
        g_string_append_unichar(text, code);
    }
    return true;
}

static ScalarStatus status_of(bool is_valid)
{
    return is_valid ? SCALAR_READ : SCALAR_MALFORMED;
}

static ScalarStatus read_string(Cursor *cursor, uint8_t opcode, GString *text)
{
    size_t length;
    const char *line;
    switch (opcode) {
    case OP_SHORT_BINSTRING:
    case OP_SHORT_BINUNICODE:
        read_bytes(cursor, cursor_u8(cursor), text);
        return SCALAR_READ;
    case OP_BINSTRING:
    case OP_BINUNICODE:
        read_bytes(cursor, GUINT32_FROM_LE(cursor_u32(cursor)), text);
        return SCALAR_READ;
    case OP_BINUNICODE8:
        read_bytes(cursor, GUINT64_FROM_LE(cursor_u64(cursor)), text);
        return SCALAR_READ;
    case OP_STRING:
    case OP_UNICODE:
        line = cursor_until(cursor, '\n', &length);
        g_string_truncate(text, 0);
        return status_of((opcode == OP_STRING ? unescape_string
                                              : unescape_unicode)(cursor_over(line, length), text));
    default:
        return SCALAR_OTHER_OPCODE;
    }
}

static ScalarStatus read_number(Cursor *cursor, uint8_t opcode, GString *text, LntNumber *number)
{
    uint64_t bits;
    switch (opcode) {
    case OP_NEWTRUE:
    case OP_NEWFALSE:
        return status_of(set_integer(number, opcode == OP_NEWTRUE));
    case OP_BININT1:
        return status_of(set_integer(number, cursor_u8(cursor)));
    case OP_BININT2:
        return status_of(set_integer(number, GUINT16_FROM_LE(cursor_u16(cursor))));
    case OP_BININT:
        return status_of(set_integer(number, (int32_t)GUINT32_FROM_LE(cursor_u32(cursor))));
    case OP_LONG1:
        read_bytes(cursor, cursor_u8(cursor), text);
        return status_of(parse_twos_complement(text, number));
    case OP_INT:
    case OP_LONG:
        pickle_read_line(cursor, text);
        return status_of(parse_integer(text, number));
    case OP_FLOAT:
        pickle_read_line(cursor, text);
        return status_of(parse_double(text, number));
    case OP_BINFLOAT:
        bits = cursor_u64(cursor);
        bits = GUINT64_FROM_BE(bits);
        memcpy(&number->value, &bits, sizeof bits);
        return SCALAR_READ;
    default:
        return SCALAR_OTHER_OPCODE;
    }
}

ScalarStatus pickle_read_scalar(Cursor *cursor, uint8_t opcode, GString *text, PickleValue *value)
{
    *value = (PickleValue){PICKLE_NUMBER};
    ScalarStatus status = read_number(cursor, opcode, text, &value->number);
    if (status != SCALAR_OTHER_OPCODE)
        return status;
    value->kind = PICKLE_STRING;
    status = read_string(cursor, opcode, text);
    value->length = text->len;
    return status == SCALAR_READ ? status_of(strlen(text->str) == text->len) : status;
}
