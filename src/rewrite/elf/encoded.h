/* The numbers and pointers of unwind and exception tables (the LSB's DW_EH_PE encodings). */
#pragma once

#include "rewrite/elf/image.h"

#include <dwarf.h>

int64_t cursor_signed_varint(Cursor *cursor);

/* In bytes; 0 if the size varies or the encoding is unknown. */
size_t encoded_size(uint8_t encoding);

static inline bool encoded_is_relative(uint8_t encoding)
{
    return (encoding & 0x70) == DW_EH_PE_pcrel;
}

/*
 * Reads a pointer, which is 0 if it is null. An indirect one is not followed. The cursor fails on
 * an encoding that is relative to anything but the pointer's own place.
 */
uint64_t encoded_read(const ElfImage *image, Cursor *cursor, uint8_t encoding);

/* Appends a pointer of a fixed size to `out`, whose first byte is at `base`. */
void put_encoded(GByteArray *out, uint64_t base, uint8_t encoding, uint64_t pointer);
