/*
 * The unwind tables of the whole file. Debuggers read one .eh_frame, so the new one starts with a
 * copy of the old records. The old sections stay too: a static program registers them itself.
 */
#pragma once

#include "rewrite/output/new_code.h"

/* The addresses of what was written. */
typedef struct {
    Span exception_tables;
    Span frames;
    Span index; /* .eh_frame_hdr */
} UnwindTables;

/* Appends all three to `out`, whose first byte is at `base`. */
UnwindTables unwind_tables_write(const NewCode *code, uint64_t base, GByteArray *out);
