/*
 * Debug info for the new code. The original's still describes the old code and is kept. Each
 * compilation unit that has copies gets a second unit, in DWARF 4, with their lines, names and
 * inlined calls. Variables are left out.
 */
#pragma once

#include "rewrite/output/new_code.h"

typedef enum {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_LINE,
    DEBUG_RANGES,
    DEBUG_ARANGES,
    DEBUG_SECTION_COUNT,
} DebugSection;

typedef struct {
    GByteArray *sections[DEBUG_SECTION_COUNT]; /* whole and not compressed; NULL if unchanged */
} DebugSections;

/* `runs` are those of new_code_runs(). Changes nothing if the file has no DWARF that can be read.
 */
void debug_info_extend(const NewCode *code, const GArray *runs, DebugSections *debug);
void debug_info_clear(DebugSections *debug);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DebugSections, debug_info_clear)

const char *debug_section_name(DebugSection section);
bool debug_info_replaces(const DebugSections *debug, const char *name);
