/*
 * Everything that a profile can tell about one file: what was recorded of the file itself, of
 * rewrites of it, and of other builds of the same program and their rewrites.
 */
#pragma once

#include "formats/bolt/code_profile.h"
#include "optimize/builds.h"

typedef struct {
    ElfFile *file;
    const char *path;     /* where it is installed */
    const char *deployed; /* the rewrite that is in service there; or NULL */
    const char *folder;   /* for files from the store */
    const BuildSources *sources;
    const Monitor *monitor;
} GatherRequest;

typedef struct {
    CodeProfile *code; /* at the addresses of the file */
    GPtrArray *used;   /* of ElfFile: the recorded files, where the profile identifies them */
    /* A rewrite of it that only BOLT can map back, and so is not in `code`; or NULL. */
    ElfFile *bolt_output;
} Gathered;

void gathered_clear(Gathered *gathered);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gathered, gathered_clear)

/* A part that cannot be used is a warning. If no part can, the error says why. */
bool gather(const Profile *profile, const GatherRequest *request, Gathered *gathered,
            GError **error);
