#include "lookahead/transfer.h"

enum { WORD = sizeof(uint64_t) };

bool load_value(Machine *machine, Value address, unsigned size, Value *value)
{
    uint64_t known = 0;
    value->bits = 0;
    if (address.known == ALL_KNOWN &&
        !memory_read(&machine->memory, address.bits, size, &value->bits, &known)) {
        memory_failed(machine);
        return false;
    }
    value->known = known;
    return true;
}

bool store_value(Machine *machine, Value address, unsigned size, Value value)
{
    if (address.known != ALL_KNOWN) {
        end_burst(machine, END_UNKNOWN_STORE);
        return false;
    }
    if (!memory_write(&machine->memory, address.bits, size, &value.bits, value.known)) {
        memory_failed(machine);
        return false;
    }
    return true;
}

static inline uint8_t *plain_bytes(Machine *machine, Value address, unsigned size)
{
    uint8_t *bytes = memory_plain_bytes(&machine->memory, address.bits, size);
    return G_LIKELY(address.known == ALL_KNOWN) ? bytes : NULL;
}

/* The slow ways are kept apart so that the fast ones need no stack frame. */
G_GNUC_NO_INLINE static Exit load_slowly(Machine *machine, const Op *op, Value address)
{
    Value value;
    return load_value(machine, address, op->size, &value) ? finish(machine, op, value) : EXIT_END;
}

G_GNUC_NO_INLINE static Exit store_slowly(Machine *machine, const Op *op, Value address,
                                          Value value)
{
    return store_value(machine, address, op->size, value) ? next(machine, op) : EXIT_END;
}

static inline Exit load(Machine *machine, const Op *op, Value address)
{
    const uint8_t *bytes = plain_bytes(machine, address, op->size);
    if (G_UNLIKELY(!bytes))
        return load_slowly(machine, op, address);
    uint64_t word;
    memcpy(&word, bytes, WORD);
    return finish(machine, op, value_if(true, word));
}

static inline Exit store(Machine *machine, const Op *op, Value address, Value value)
{
    uint8_t *bytes = plain_bytes(machine, address, op->size);
    if (G_UNLIKELY(!bytes || !is_known(value, op->size)))
        return store_slowly(machine, op, address, value);
    uint64_t word;
    memcpy(&word, bytes, WORD);
    word ^= (word ^ value.bits) & size_mask(op->size);
    memcpy(bytes, &word, WORD);
    return next(machine, op);
}

Exit run_load(Machine *machine, const Op *op)
{
    return load(machine, op, address_of(machine, op));
}

Exit run_store(Machine *machine, const Op *op)
{
    return store(machine, op, address_of(machine, op), get(machine, op->target));
}

Exit run_push(Machine *machine, const Op *op)
{
    Value value = get_right(machine, op);
    Value top = value_if(is_known(get(machine, RSP), WORD), get(machine, RSP).bits - op->size);
    put_whole(machine, RSP, top);
    return store(machine, op, top, value);
}

/* Releases `immediate` bytes more than it takes. */
Exit run_pop(Machine *machine, const Op *op)
{
    Value top = get(machine, RSP);
    put_whole(machine, RSP, value_if(is_known(top, WORD), top.bits + op->size + op->immediate));
    return load(machine, op, top);
}

Exit run_move(Machine *machine, const Op *op)
{
    return finish(machine, op, get_right(machine, op));
}

Exit run_address(Machine *machine, const Op *op)
{
    Value address = address_of(machine, op);
    return finish(machine, op, value_if(is_known(address, op->size), address.bits));
}

/* Bytes past `size` become zero, up to 16. */
Exit run_vector_load(Machine *machine, const Op *op)
{
    Value address = address_of(machine, op);
    Vector loaded = {0};
    if (address.known == ALL_KNOWN &&
        !memory_read(&machine->memory, address.bits, op->size, loaded.bytes, &loaded.known))
        return memory_failed(machine);
    loaded.known |= ~vector_mask(op->size);
    put_vector(machine, op, &loaded);
    return next(machine, op);
}

Exit run_sign_mask(Machine *machine, const Op *op)
{
    const Vector *vector = get_vector(machine, op->right);
    unsigned bytes = op->immediate;
    uint64_t mask = 0;
    for (unsigned at = bytes; at > 0; at -= op->lane)
        mask = mask << 1 | vector->bytes[at - 1] >> 7;
    return finish(machine, op, value_if((~vector->known & vector_mask(bytes)) == 0, mask));
}

/* The mask is the register `variant`. A lane that it does not choose need not be known. */
Exit run_masking(Machine *machine, const Op *op)
{
    Value mask = get(machine, op->variant);
    const Vector *chosen = get_vector(machine, op->right);
    Vector result = *get_vector(machine, op->left);
    for (unsigned at = 0; at < op->size; at++) {
        unsigned number = at >> __builtin_ctz(op->lane);
        uint64_t byte = UINT64_C(1) << at;
        if (!(mask.known >> number / 8 & 1)) {
            result.known &= ~byte;
        } else if (mask.bits >> number & 1) {
            result.bytes[at] = chosen->bytes[at];
            result.known = (result.known & ~byte) | (chosen->known & byte);
        }
    }
    put_vector(machine, op, &result);
    return next(machine, op);
}
