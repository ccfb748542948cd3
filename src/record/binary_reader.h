/* Lets a privileged recorder leave the parsing of the mapped files to someone else. */
#pragma once

#include "symbols/unwind/rule_source.h"

/* All are called on the recorder's thread, with descriptors that stay the recorder's. */
typedef struct {
    /* As elf_file_identity(), newly allocated; NULL for a file that is not ELF. */
    char *(*identify)(void *data, int fd);
    /* Called within recorder_take(), for each file that the profile has a module of. */
    void (*hand_over)(void *data, const Module *module, int fd);
    /* As RuleSource.find, for a module with a build id. `fd` is -1 for the vdso. */
    FrameRule *(*find_rule)(void *data, const Module *module, int fd, uint64_t offset);
    void *data;
} BinaryReader;
