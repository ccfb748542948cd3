#include "formats/pprof/wire.h"

#include "base/varint.h"

enum {
    TYPE_BITS = 3,
    BLOCK_SIZE = 1 << 16,
    ALIGNMENT = 8,
};

WireStatus wire_next(Cursor *cursor, WireField *field)
{
    if (cursor_left(cursor) == 0)
        return WIRE_END;
    uint64_t tag = cursor_varint(cursor);
    *field = (WireField){.number = tag >> TYPE_BITS, .type = tag & ((1 << TYPE_BITS) - 1)};
    if (cursor->failed)
        return cursor->position == cursor->size ? WIRE_CUT : WIRE_CORRUPT;
    if (field->number == 0)
        return WIRE_CORRUPT;
    switch (field->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        field->value = cursor_varint(cursor);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        field->value = cursor_u64(cursor);
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        field->value = cursor_u32(cursor);
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        field->content = cursor_slice(cursor, cursor_varint(cursor));
        break;
    default:
        return WIRE_CORRUPT;
    }
    return cursor->failed ? WIRE_CUT : WIRE_FIELD;
}

static void put_head(GString *out, unsigned field, ProtobufCWireType type, uint64_t value)
{
    varint_append(out, field << TYPE_BITS | type);
    varint_append(out, value);
}

void wire_put_number(GString *out, unsigned field, uint64_t value)
{
    put_head(out, field, PROTOBUF_C_WIRE_TYPE_VARINT, value);
}

void wire_put_string(GString *out, unsigned field, const char *text)
{
    put_head(out, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, strlen(text));
    g_string_append(out, text);
}

void wire_put_message(GString *out, unsigned field, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    put_head(out, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, size);
    g_string_set_size(out, out->len + size);
    protobuf_c_message_pack(message, (uint8_t *)out->str + out->len - size);
}

static void *allocate(void *data, size_t size)
{
    Unpacker *unpacker = data;
    if (size > BLOCK_SIZE - unpacker->used) {
        unpacker->large = g_slist_prepend(unpacker->large, g_malloc(size));
        return unpacker->large->data;
    }
    void *memory = unpacker->block + unpacker->used;
    unpacker->used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return memory;
}

static void keep(void *data G_GNUC_UNUSED, void *memory G_GNUC_UNUSED)
{
}

void unpacker_clear(Unpacker *unpacker)
{
    g_clear_slist(&unpacker->large, g_free);
    g_clear_pointer(&unpacker->block, g_free);
}

const void *unpacker_unpack(Unpacker *unpacker, const ProtobufCMessageDescriptor *type,
                            const WireField *field)
{
    if (field->type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return NULL;
    if (!unpacker->block)
        unpacker->block = g_malloc(BLOCK_SIZE);
    unpacker->used = 0;
    g_clear_slist(&unpacker->large, g_free);
    ProtobufCAllocator allocator = {allocate, keep, unpacker};
    return protobuf_c_message_unpack(type, &allocator, field->content.size, field->content.data);
}
