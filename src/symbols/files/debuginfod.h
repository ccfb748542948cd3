/* Downloads from the debuginfod servers that the user has named in DEBUGINFOD_URLS. */
#pragma once

#include "base/monitor.h"
#include "symbols/elf_file.h"

typedef struct Debuginfod Debuginfod;

typedef enum {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
} DebuginfodKind;

bool debuginfod_is_wanted(void);

Debuginfod *debuginfod_connect(const Monitor *monitor, GError **error);
void debuginfod_disconnect(Debuginfod *client);

/* NULL if no server has it. */
ElfFile *debuginfod_fetch(Debuginfod *client, DebuginfodKind kind, const char *build_id);
