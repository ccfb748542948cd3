/* A scratch folder that goes even if this process is killed: a small process waits to remove it. */
#pragma once

#include "base/file.h"

typedef struct {
    Scratch *folder;
    /* For ChildOptions.guard_fd: the folder stays until those commands have ended too. */
    int guard_fd;
    pid_t guard;
} GuardedScratch;

GuardedScratch *guarded_scratch_new(const char *parent, GError **error);
void guarded_scratch_free(GuardedScratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GuardedScratch, guarded_scratch_free)
