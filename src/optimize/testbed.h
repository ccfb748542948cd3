/* What the steps of one optimization work with, and never change. Private to src/optimize. */
#pragma once

#include "optimize/options.h"
#include "optimize/target.h"

typedef struct {
    const Target *target;
    char *name;     /* for messages */
    char *folder;   /* its own, which the children can read */
    char *original; /* a private copy, so that an upgrade meanwhile changes nothing */
    char *deployed; /* likewise; or NULL */
    ElfFile *elf;   /* of the original */
} Member;

typedef struct {
    const OptimizeOptions *options;
    const Monitor *monitor;
    Runner *runner;
    Meter *meter;
    Member members[MOST_MEMBERS];
    size_t count;
    Variant originals;
} Testbed;

/* `count` is at most MOST_MEMBERS. */
Testbed *testbed_new(const OptimizeOptions *options, const Target *const *targets, size_t count,
                     GError **error);
void testbed_free(Testbed *testbed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Testbed, testbed_free)

/* Copies a file into the member's folder, and returns the copy's path. */
char *member_copy_file(const Member *member, const char *name, const char *from, GError **error);

/* "libfoo.so and app". */
char *testbed_names(const Testbed *testbed, Members members);
