/* Scope-bound descriptors and streams, beside GLib's g_autoptr and g_autofree. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

/* Closes *fd unless it is negative, and marks it closed. Keeps errno. */
static inline void close_fd(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        close(*fd);
        errno = saved;
    }
    *fd = -1;
}

/* `AUTO_FD int fd = open(...)`; hand it on with g_steal_fd(). */
#define AUTO_FD __attribute__((cleanup(close_fd)))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)
