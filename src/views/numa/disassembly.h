/* The blocks of `objdump -d` that hold some addresses, laid out line for line as it does. */
#pragma once

#include "base/monitor.h"
#include "symbols/symbolizer.h"

typedef struct {
    uint64_t address;
    uint32_t line; /* from 1 */
} DisassembledLine;

typedef struct {
    GString *text;
    GArray *lines; /* of DisassembledLine, by address */
} Disassembly;

typedef struct {
    Symbolizer *symbolizer;
    Module module;        /* with the path at which the binary is now */
    char *const *objdump; /* NULL: x86 in process */
    const Monitor *monitor;
} DisassemblySource;

/* `addresses` is of link-time addresses. The block with the first of them comes first. */
Disassembly *disassembly_new(const DisassemblySource *source, const GArray *addresses,
                             GError **error);
void disassembly_free(Disassembly *disassembly);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Disassembly, disassembly_free)

/* The line of the instruction that holds `address`, or NULL. */
const DisassembledLine *disassembly_find(const Disassembly *disassembly, uint64_t address);
