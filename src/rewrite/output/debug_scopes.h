/* The unit that names a unit's copies, and the calls that are inlined in them. */
#pragma once

#include "rewrite/elf/origin.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

typedef struct {
    GArray *runs; /* of OriginRun, in the order of the original */
    GByteArray *info;
    GByteArray *ranges;
    size_t abbreviations; /* their offset */
} ScopeWriter;

/* The writer appends to the three sections. */
ScopeWriter debug_scopes_start(const GArray *runs, GByteArray *info, GByteArray *abbrev,
                               GByteArray *ranges);
void debug_scopes_clear(ScopeWriter *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScopeWriter, debug_scopes_clear)

/* Of Span, by address: the new code that came from the entry's code. */
GArray *debug_scopes_translate(const ScopeWriter *writer, Dwarf_Die *entry);

/* `spans` are the unit's, and `lines` is the offset of its new line table. */
void debug_scopes_write_unit(ScopeWriter *writer, Dwarf_Die *unit, const GArray *spans,
                             size_t lines);
