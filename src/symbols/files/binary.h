/* All that is known of one module's file: symbols, DWARF and unwind tables, each read on first use.
 */
#pragma once

#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/search.h"

typedef struct Binary Binary;

/* Takes a reference to `file`. `search` must outlive the result. */
Binary *binary_new(Search *search, const Module *module, ElfFile *file);
Binary *binary_ref(Binary *binary);
void binary_unref(Binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)

/* Another over the same file, with nothing read yet. */
Binary *binary_reopen(const Binary *binary);

ElfFile *binary_file(const Binary *binary);

/* The link-time address of a location's offset in `module`. */
bool binary_address(Binary *binary, const Module *module, uint64_t offset, uint64_t *address);

/* Each gives NULL where the files do not say. */
const NamedFunction *binary_function_at(Binary *binary, uint64_t address);
DebugInfo *binary_debug_info(Binary *binary);
/* How to unwind from `address`. Release it with free(). */
Dwarf_Frame *binary_frame_at(Binary *binary, uint64_t address);

/* As binary_function_at(); also sets `span` to addresses around that give the same function. */
const NamedFunction *binary_function_span(Binary *binary, uint64_t address, AddressSpan *span);

/* A time since 1970 by which it had been built, from those of its files; or 0. */
int64_t binary_built_by_ns(const Binary *binary);

/* Roughly the most memory that what has been opened so far can come to hold. */
uint64_t binary_weight(const Binary *binary);
