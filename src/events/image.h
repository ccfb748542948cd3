/* What a mapping shows: a file, the vdso, anonymous memory or kernel code. */
#pragma once

#include "base/proc_maps.h"
#include "events/records.h"
#include "profile/profile.h"

#define KERNEL_IMAGE_NAME "[kernel.kallsyms]"

typedef struct {
    Module module; /* as far as the records tell */
    uint64_t device;
    uint64_t inode; /* 0 if not known */
    uint64_t generation;
    bool was_deleted; /* so that a file at its path is another one */
    uint64_t serial;  /* never given to another image of the same set */
    size_t users;     /* the mappings that show it */
} Image;

/* Holds each image once. */
typedef struct {
    GHashTable *images;
    GString *scratch;
    uint64_t last_serial;
} ImageSet;

void image_set_init(ImageSet *set);
void image_set_clear(ImageSet *set);

/* The image that a CHANGE_MAP maps. */
Image *image_set_intern(ImageSet *set, const Change *map);

/* Whether an open file is the mapped one, by its inode. */
bool image_has_inode_of(const Image *image, int fd);

void image_set_forget_unused(ImageSet *set);
