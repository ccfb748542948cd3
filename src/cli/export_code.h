/* For the formats that are about one binary: which file that is, and its part of the profile. */
#pragma once

#include "base/file.h"
#include "cli/input.h"
#include "formats/format.h"
#include "optimize/gather.h"

typedef struct {
    Scratch *scratch; /* has `file`, if that came from the store */
    ElfFile *file;
    Gathered gathered;
} ExportCode;

void export_code_clear(ExportCode *code);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExportCode, export_code_clear)

/* `profiled` is the files of --profiled-binary, or NULL. */
bool export_code_gather(ExportCode *code, Cli *cli, const Input *input, const Writer *writer,
                        const Export *export, char *const *profiled, GError **error);

/* A usage error unless each of these, which may be NULL, is an ELF file. */
bool check_profiled_binaries(char *const *paths, GError **error);
