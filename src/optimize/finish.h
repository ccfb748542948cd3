/* What BOLT's output needs before it is a candidate. */
#pragma once

#include "symbols/elf_file.h"

/* Fails, naming it, if `output` lacks a protection that `input` has. */
bool finish_check_hardening(const ElfFile *input, const ElfFile *output, GError **error);

/*
 * Gives the file a build id that is derived from its content, as BOLT gives all its outputs of one
 * input the same. A file without one is left so: it is known by its content hash.
 */
bool finish_stamp_build_id(const char *path, GError **error);
