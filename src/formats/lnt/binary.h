/* A binary as the perf.data import sees it: through objdump, as LNT does, or in process. */
#pragma once

#include "base/monitor.h"
#include "formats/lnt/sampled.h"
#include "symbols/elf_file.h"

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *name;
} TextSymbol;

typedef struct {
    char *path;
    const Monitor *monitor;
    char *const *objdump;   /* the command's words; NULL when `elf` serves instead */
    ElfFile *elf;           /* NULL if the file cannot be opened */
    Symbolizer *symbolizer; /* names the targets of calls */
    uint64_t bias;          /* by objdump: an offset plus this is an address */
    GArray *symbols;        /* of TextSymbol, by address; aliases in the order of their table */
    GStringChunk *names;
} LntBinary;

/* `objdump` and `build_id` may be NULL. */
LntBinary *lnt_binary_open(const char *path, const char *build_id, char *const *objdump,
                           const Monitor *monitor, GError **error);
void lnt_binary_free(LntBinary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LntBinary, lnt_binary_free)

uint64_t lnt_binary_address(const LntBinary *binary, uint64_t offset);

/* The symbol's name and instructions, interned in `profile`, go into `code`. */
bool lnt_binary_describe(const LntBinary *binary, const TextSymbol *symbol, LntProfile *profile,
                         SampledCode *code, GError **error);

/* The two halves of those that run objdump. */
bool objdump_read_symbols(LntBinary *binary, GError **error);
bool objdump_read_lines(const LntBinary *binary, const TextSymbol *symbol, LntProfile *profile,
                        GArray *lines, GError **error);
