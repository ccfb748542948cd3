/* The side of unwind_rules.h that runs in the sandbox. It keeps a few files open. */
#pragma once

#include "sandbox/service.h"
#include "symbols/elf_file.h"

#include <elfutils/libdw.h>

enum { MAX_UNWIND_TABLES = 16 };

typedef struct {
    uint64_t key;
    ElfFile *file;
    Dwarf_CFI *cfi;
} UnwindTable;

/* Starts as zeroes. */
typedef struct {
    UnwindTable tables[MAX_UNWIND_TABLES];
    size_t next_replaced;
} RuleFinder;

/* Answers PARSE_FIND_RULE. */
GVariant *rule_finder_answer(RuleFinder *finder, const SandboxRequest *request);
