/* Lets a privileged recorder leave the parsing of the mapped files to someone else. */
#pragma once

#include "profile/profile.h"

/* Both are called on the recorder's thread, with descriptors that stay the recorder's. */
typedef struct {
    /* As elf_file_identity(), newly allocated; NULL for a file that is not ELF. */
    char *(*identify)(void *data, int fd);
    /* Called within recorder_take(), for each file that the profile has a module of. */
    void (*hand_over)(void *data, const Module *module, int fd);
    void *data;
} BinaryReader;
