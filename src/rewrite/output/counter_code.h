/*
 * The code with which an instrumented copy counts. Its counters are a shared mapping of a file, so
 * all threads and processes add to them, and nothing is lost however a process ends.
 */
#pragma once

#include "rewrite/elf/buffer.h"

/* The file starts with a word that says that it has been mapped. */
enum { COUNTERS_OFFSET = 8 };

typedef struct {
    Span memory;    /* where the file is mapped */
    uint64_t setup; /* the routine that maps it */
} Counters;

size_t counter_code_size(bool is_entry);

/* Both append to `out`, whose first byte is at `base`. */
void counter_code_write(GByteArray *out, uint64_t base, const Counters *counters, uint64_t number,
                        bool is_entry);
void counter_code_write_setup(GByteArray *out, uint64_t base, Span memory, const char *path);
