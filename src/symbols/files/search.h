/* Where binaries and their debug files are looked for. Only a file that matches is returned. */
#pragma once

#include "symbols/symbolizer.h"

typedef struct Search Search;

Search *search_new(const SymbolizerOptions *options);
void search_free(Search *search);

const char *search_symfs(const Search *search);

/* The file of an ELF or vdso module; for the kernel, its vmlinux. Warns of one that differs. */
ElfFile *search_binary(Search *search, const Module *module);

/* The separate debug file of `binary`, which its process knew as `path` beneath `root`. */
ElfFile *search_debug_file(Search *search, const ElfFile *binary, const char *root,
                           const char *path);

/* The file, made by dwz, that holds the DWARF which several debug files share. */
ElfFile *search_shared_debug_file(Search *search, const ElfFile *debug_file, const char *root,
                                  const char *path, const char *build_id);

/* The path of the copy of kallsyms that perf keeps for this kernel; NULL for a malformed id. */
char *search_cached_kallsyms(const Search *search, const char *build_id);

/* Gives a warning, unless the same one was given lately. */
void search_warn_once(Search *search, const char *format, ...) G_GNUC_PRINTF(2, 3);
