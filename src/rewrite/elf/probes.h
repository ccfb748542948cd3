/* USDT probes: a nop in the code, and a note that tells tracers where it is. */
#pragma once

#include "rewrite/elf/image.h"

#define PROBES_SECTION ".note.stapsdt"
#define PROBES_OWNER "stapsdt"
enum { PROBE_NOTE_TYPE = 3 };

typedef struct {
    uint64_t address;
    Cursor details; /* the rest of its note: semaphore, names and arguments */
} Probe;

/* By address. */
GArray *probes_read(const ElfImage *image);
const Probe *probes_find(const GArray *probes, uint64_t address);
