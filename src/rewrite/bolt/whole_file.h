/*
 * BOLT rewrites the whole file by itself, and nothing can check its work. That is the way for
 * AArch64, and for flags that change instructions. The file needs its symbols and relocations.
 */
#pragma once

#include "formats/bolt/code_profile.h"
#include "rewrite/bolt/run.h"

/* Each returns the path of a new file. `original` is in BOLT's folder. */
char *whole_file_rewrite(Bolt *bolt, ElfFile *original, const CodeProfile *profile, GError **error);
char *whole_file_instrument(Bolt *bolt, const ElfFile *original, const char *counts_folder,
                            GError **error);

/* What the processes of the instrumented copy wrote as they exited. */
CodeProfile *whole_file_read_counts(ElfFile *original, const char *counts_folder, GError **error);

/* `profile` is of `optimized`, which BOLT made of `original`. */
CodeProfile *whole_file_map_back(Bolt *bolt, ElfFile *original, const ElfFile *optimized,
                                 const CodeProfile *profile, GError **error);
