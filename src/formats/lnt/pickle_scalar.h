/* The operands of the pickle opcodes that push a number or a string. */
#pragma once

#include "base/cursor.h"
#include "formats/lnt/pickle.h"

typedef enum { SCALAR_READ, SCALAR_MALFORMED, SCALAR_OTHER_OPCODE } ScalarStatus;

/* A string's bytes go to `text`, and `value->text` is left unset. Check the cursor afterwards. */
ScalarStatus pickle_read_scalar(Cursor *cursor, uint8_t opcode, GString *text, PickleValue *value);

/* Reads up to the next line end into `text`. */
void pickle_read_line(Cursor *cursor, GString *text);
