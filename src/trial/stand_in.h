/*
 * Runs commands with another file in the place of an installed one, which is never touched.
 *
 * Each command gets a private mount namespace in which the stand-in is mounted over the installed
 * path. Where namespaces are denied, the loader is told to use the stand-in instead
 * (preload/redirect.c), from a shadow tree in which it finds its files relative to itself.
 */
#pragma once

#include "base/child.h"

typedef struct StandIn StandIn;

/* `installed` is absolute. `folder` must not exist yet; it is made, and the caller removes it. */
StandIn *stand_in_new(const char *installed, const char *folder, GError **error);
void stand_in_free(StandIn *stand_in);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StandIn, stand_in_free)

bool stand_in_uses_namespace(const StandIn *stand_in);

/* Makes a fresh copy of `file` the stand-in. */
bool stand_in_load(StandIn *stand_in, const char *file, GError **error);

/* The copy, under the installed file's name and among its neighbours. */
const char *stand_in_path(const StandIn *stand_in);

/* Changes `options` so that the command meets the stand-in. Valid until the next call. */
void stand_in_apply(StandIn *stand_in, ChildOptions *options);

/* Whether anything has opened the copy since it was loaded, or since the last call. */
bool stand_in_was_opened(StandIn *stand_in);

/* The file that running `command` starts: absolute and without symlinks; or NULL. */
char *resolve_program(const char *command, const char *directory);
