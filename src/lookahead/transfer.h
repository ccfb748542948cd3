/* The handlers that bring operands from and to memory, and between kinds of register. */
#pragma once

#include "lookahead/machine.h"

/* These two serve any address and size up to 8. On failure they set the machine's `end`. */
bool load_value(Machine *machine, Value address, unsigned size, Value *value);
bool store_value(Machine *machine, Value address, unsigned size, Value value);

/* Loads and stores take `target` as their register. */
Exit run_move(Machine *machine, const Op *op);
Exit run_address(Machine *machine, const Op *op);
Exit run_load(Machine *machine, const Op *op);
Exit run_store(Machine *machine, const Op *op);
Exit run_push(Machine *machine, const Op *op);
Exit run_pop(Machine *machine, const Op *op);
Exit run_vector_load(Machine *machine, const Op *op);
/* The top bit of each lane in the first `immediate` bytes of the vector `right`. */
Exit run_sign_mask(Machine *machine, const Op *op);
Exit run_masking(Machine *machine, const Op *op);
