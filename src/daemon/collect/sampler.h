/*
 * The thread that records, and does nothing else, so that no slow disk or long optimization leaves
 * a gap. It follows the configuration, and cgroups that come, go or are made anew by a restart.
 */
#pragma once

#include "daemon/collect/parser.h"
#include "daemon/context.h"

/* A file that a window's module was mapped from, which its path may no longer lead to. */
typedef struct {
    Module module;
    int fd;
} WindowFile;

typedef struct {
    Profile *profile; /* without names */
    GArray *files;    /* of WindowFile */
    GStringChunk *strings;
} Window;

void window_free(Window *window);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Window, window_free)

typedef struct Sampler Sampler;

/* Returns once it records, or waits for a cgroup; fails if the kernel refuses. */
Sampler *sampler_start(Context *context, GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* Readable while a window is ready. */
int sampler_ready_fd(const Sampler *sampler);

/* The oldest finished window, or NULL. */
Window *sampler_next(Sampler *sampler);

/* Ends the recording. The samples so far become a last, short window. */
void sampler_stop(Sampler *sampler);

const Sandbox *sampler_parser(const Sampler *sampler);
