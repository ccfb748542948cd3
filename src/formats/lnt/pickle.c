/* The pickle stack machine. Containers refer to their items by id, so nothing here recurses. */
#include "formats/lnt/pickle_scalar.h"

enum {
    MAX_OPERATIONS = 100 * 1000 * 1000,
    MAX_STACK = 10 * 1000 * 1000,
    MAX_PROTOCOL = 5,
};

typedef struct {
    Pickle *pickle;
    Cursor cursor;
    GStringChunk *strings;
    GString *text;
    GArray *marks;     /* of stack heights */
    GArray *memo;      /* of ids */
    IdTable memo_keys; /* to an index into `memo` */
} Machine;

static PickleValue *value_at(const Pickle *pickle, uint32_t id)
{
    return &g_array_index(pickle->values, PickleValue, id);
}

static uint32_t stack_at(const Pickle *pickle, size_t index)
{
    return g_array_index(pickle->stack, uint32_t, index);
}

void pickle_free(Pickle *pickle)
{
    for (size_t id = 0; id < pickle->values->len; id++) {
        if (value_at(pickle, id)->kind >= PICKLE_LIST)
            g_free(value_at(pickle, id)->items);
    }
    g_array_unref(pickle->values);
    g_array_unref(pickle->stack);
    id_table_clear(&pickle->keys);
    g_free(pickle);
}

/* The room for items doubles whenever their count reaches a power of two. */
static void append_item(PickleValue *container, uint32_t item)
{
    if ((container->length & (container->length - 1)) == 0)
        container->items = g_renew(uint32_t, container->items, MAX(4, container->length * 2));
    container->items[container->length++] = item;
}

void pickle_set_item(Pickle *pickle, uint32_t dict, uint32_t key, uint32_t value)
{
    PickleValue *container = value_at(pickle, dict);
    uint32_t position = id_table_intern(&pickle->keys, (uintptr_t)value_at(pickle, key)->text, dict,
                                        container->length);
    if (position == container->length) {
        append_item(container, key);
        append_item(container, value);
    }
    container->items[position + 1] = value;
}

const PickleValue *pickle_lookup(const Pickle *pickle, const PickleValue *dict, const char *key)
{
    uint32_t position = id_table_find(&pickle->keys, (uintptr_t)key, dict - value_at(pickle, 0));
    return position == ID_NONE ? NULL : pickle_item(pickle, dict, position + 1);
}

static uint32_t add_value(Pickle *pickle, PickleValue value)
{
    g_array_append_val(pickle->values, value);
    return pickle->values->len - 1;
}

static bool push(Pickle *pickle, uint32_t id)
{
    g_array_append_val(pickle->stack, id);
    return true;
}

/* Moves the stack's items from the height `start` up into a container. */
static bool fill(Pickle *pickle, uint32_t container, PickleKind kind, size_t start)
{
    size_t end = pickle->stack->len;
    if (value_at(pickle, container)->kind != kind || (kind == PICKLE_DICT && (end - start) % 2))
        return false;
    for (size_t i = start; kind == PICKLE_LIST && i < end; i++)
        append_item(value_at(pickle, container), stack_at(pickle, i));
    for (size_t i = start; kind == PICKLE_DICT && i < end; i += 2) {
        if (value_at(pickle, stack_at(pickle, i))->kind != PICKLE_STRING)
            return false;
        pickle_set_item(pickle, container, stack_at(pickle, i), stack_at(pickle, i + 1));
    }
    g_array_set_size(pickle->stack, start);
    return true;
}

/* Both take the stack's top `count` items; a count that it does not have fails. */
static bool make(Pickle *pickle, PickleKind kind, size_t count)
{
    uint32_t container = add_value(pickle, (PickleValue){kind});
    return count <= pickle->stack->len &&
           fill(pickle, container, kind, pickle->stack->len - count) && push(pickle, container);
}

static bool extend(Pickle *pickle, PickleKind kind, size_t count)
{
    size_t height = pickle->stack->len;
    return count < height &&
           fill(pickle, stack_at(pickle, height - count - 1), kind, height - count);
}

/* Drops the last mark, and returns the number of items above it. */
static size_t pop_mark(Machine *machine)
{
    GArray *marks = machine->marks;
    if (marks->len == 0)
        return SIZE_MAX;
    size_t height = g_array_index(marks, uint32_t, marks->len - 1);
    g_array_set_size(marks, marks->len - 1);
    return machine->pickle->stack->len - height;
}

static bool read_memo_key(Machine *machine, uint8_t opcode, uint64_t *key)
{
    if (opcode == OP_PUT || opcode == OP_GET) {
        pickle_read_line(&machine->cursor, machine->text);
        return g_ascii_string_to_unsigned(machine->text->str, 10, 0, UINT64_MAX, key, NULL);
    }
    if (opcode == OP_MEMOIZE)
        *key = machine->memo->len;
    else if (opcode == OP_BINPUT || opcode == OP_BINGET)
        *key = cursor_u8(&machine->cursor);
    else
        *key = GUINT32_FROM_LE(cursor_u32(&machine->cursor));
    return !machine->cursor.failed;
}

static bool remember(Machine *machine, uint8_t opcode)
{
    uint64_t key;
    size_t height = machine->pickle->stack->len;
    if (!read_memo_key(machine, opcode, &key) || height == 0)
        return false;
    uint32_t index = id_table_intern(&machine->memo_keys, key, 0, machine->memo->len);
    g_array_set_size(machine->memo, machine->memo_keys.count);
    g_array_index(machine->memo, uint32_t, index) = stack_at(machine->pickle, height - 1);
    return true;
}

static bool recall(Machine *machine, uint8_t opcode)
{
    uint64_t key;
    if (!read_memo_key(machine, opcode, &key))
        return false;
    uint32_t index = id_table_find(&machine->memo_keys, key, 0);
    return index != ID_NONE && push(machine->pickle, g_array_index(machine->memo, uint32_t, index));
}

static bool push_scalar(Machine *machine, uint8_t opcode, bool *is_known)
{
    PickleValue value;
    ScalarStatus status = pickle_read_scalar(&machine->cursor, opcode, machine->text, &value);
    *is_known = status != SCALAR_OTHER_OPCODE;
    if (status != SCALAR_READ || machine->cursor.failed)
        return false;
    if (value.kind == PICKLE_STRING)
        value.text = g_string_chunk_insert_const(machine->strings, machine->text->str);
    return push(machine->pickle, add_value(machine->pickle, value));
}

static bool step(Machine *machine, uint8_t opcode, bool *is_known)
{
    Pickle *pickle = machine->pickle;
    switch (opcode) {
    case OP_PROTO:
        return cursor_u8(&machine->cursor) <= MAX_PROTOCOL;
    case OP_FRAME:
        return cursor_skip(&machine->cursor, sizeof(uint64_t));
    case OP_STOP:
        return pickle->stack->len > 0;
    case OP_MARK:
        g_array_append_val(machine->marks, pickle->stack->len);
        return true;
    case OP_NONE:
        return push(pickle, add_value(pickle, (PickleValue){PICKLE_NONE}));
    case OP_EMPTY_DICT:
        return make(pickle, PICKLE_DICT, 0);
    case OP_EMPTY_LIST:
    case OP_EMPTY_TUPLE:
        return make(pickle, PICKLE_LIST, 0);
    case OP_TUPLE1 ... OP_TUPLE3:
        return make(pickle, PICKLE_LIST, opcode - OP_TUPLE1 + 1);
    case OP_LIST:
    case OP_TUPLE:
        return make(pickle, PICKLE_LIST, pop_mark(machine));
    case OP_DICT:
        return make(pickle, PICKLE_DICT, pop_mark(machine));
    case OP_APPEND:
        return extend(pickle, PICKLE_LIST, 1);
    case OP_APPENDS:
        return extend(pickle, PICKLE_LIST, pop_mark(machine));
    case OP_SETITEM:
        return extend(pickle, PICKLE_DICT, 2);
    case OP_SETITEMS:
        return extend(pickle, PICKLE_DICT, pop_mark(machine));
    case OP_MEMOIZE:
    case OP_PUT:
    case OP_BINPUT:
    case OP_LONG_BINPUT:
        return remember(machine, opcode);
    case OP_GET:
    case OP_BINGET:
    case OP_LONG_BINGET:
        return recall(machine, opcode);
    default:
        return push_scalar(machine, opcode, is_known);
    }
}

static bool run(Machine *machine, GError **error)
{
    for (size_t count = 0; count < MAX_OPERATIONS; count++) {
        size_t offset = machine->cursor.position;
        uint8_t opcode = cursor_u8(&machine->cursor);
        bool is_known = true;
        bool is_valid = step(machine, opcode, &is_known);
        machine->pickle->is_cut = machine->cursor.failed;
        if (machine->pickle->is_cut || (is_valid && opcode == OP_STOP))
            return true;
        if (!is_known)
            return fail(error, ERROR_CORRUPT,
                        "pickle opcode 0x%02x at uncompressed offset %zu is not plain data, "
                        "and is never run",
                        opcode, offset);
        if (!is_valid)
            return fail(error, ERROR_CORRUPT,
                        "malformed pickle: opcode 0x%02x at uncompressed offset %zu", opcode,
                        offset);
        if (machine->pickle->stack->len + machine->marks->len > MAX_STACK)
            return fail(error, ERROR_LIMIT, "its pickle nests more than the limit of %d items",
                        MAX_STACK);
    }
    return fail(error, ERROR_LIMIT, "its pickle has more than the limit of %d opcodes",
                MAX_OPERATIONS);
}

Pickle *pickle_parse(GBytes *content, GStringChunk *strings, GError **error)
{
    g_autoptr(Pickle) pickle = g_new0(Pickle, 1);
    pickle->values = g_array_new(FALSE, FALSE, sizeof(PickleValue));
    pickle->stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) memo = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Cursor cursor = cursor_over(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    Machine machine = {pickle, cursor, strings, text, marks, memo};
    bool is_read = run(&machine, error);
    id_table_clear(&machine.memo_keys);
    return is_read ? g_steal_pointer(&pickle) : NULL;
}
