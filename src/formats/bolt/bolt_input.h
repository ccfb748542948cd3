/* The profile files that llvm-bolt reads and writes. docs/rewrite.md gives their layout. */
#pragma once

#include "formats/bolt/code_profile.h"

/* Taken branches and ranges, for `llvm-bolt -pa -p FILE`. */
GBytes *bolt_encode_branches(const CodeProfile *profile);

/* Address samples, for `llvm-bolt -data FILE`. */
GBytes *bolt_encode_samples(const CodeProfile *profile, ElfFile *binary);

/*
 * Adds branch counts by function and offset, as BOLT's instrumentation writes them. It passes over
 * lines that are not whole, as a process that was killed leaves them, and names that are ambiguous.
 */
void bolt_decode_counts(GBytes *fdata, ElfFile *binary, CodeProfile *profile);
