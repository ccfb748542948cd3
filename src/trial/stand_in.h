/*
 * Runs commands with other files in the place of installed ones, which are never touched.
 *
 * Each command gets a private mount namespace in which the copies are mounted over the installed
 * paths. Where namespaces are denied, the loader is told to use the copies instead
 * (preload/redirect.c), from shadow trees in which they find their files relative to themselves.
 */
#pragma once

#include "base/child.h"
#include "trial/variant.h"

typedef struct StandIn StandIn;

/*
 * `installed` is a NULL-terminated list of absolute paths. `folder` must not exist yet; it is made,
 * and the caller removes it.
 */
StandIn *stand_in_new(const char *const *installed, const char *folder, GError **error);
void stand_in_free(StandIn *stand_in);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StandIn, stand_in_free)

bool stand_in_uses_namespace(const StandIn *stand_in);
size_t stand_in_count(const StandIn *stand_in);

/* Makes fresh copies of the variant's files. */
bool stand_in_load(StandIn *stand_in, const Variant *variant, GError **error);

/* A copy, under the installed file's name and among its neighbours. */
const char *stand_in_path(const StandIn *stand_in, size_t place);

/* Whether a mapping of this name, in a command that met the stand-in, is of that copy. */
bool stand_in_is_mapped_as(const StandIn *stand_in, size_t place, const char *name);

/* The copies that anything has opened since they were loaded, or since the last call. */
Members stand_in_take_opened(StandIn *stand_in);

/* A command meets the stand-in through these. First, in its new process; sets errno. */
bool stand_in_mount(const StandIn *stand_in);
/* Its environment, made from `envp`, which this takes. */
GStrv stand_in_environment(const StandIn *stand_in, GStrv envp);
/* The file to run in the place of its program, or NULL. */
const char *stand_in_program(const StandIn *stand_in, const ChildOptions *options);

/* For a new process; sets errno. */
bool enter_mount_namespace(void);

/* Writes one of our loader audit libraries, and adds it to `envp`, which this takes. */
bool audit_library_write(const char *path, GBytes *content, GError **error);
GStrv audit_library_add(GStrv envp, const char *path);

/* The file that running `command` starts: absolute and without symlinks; or NULL. */
char *resolve_program(const char *command, const char *directory);
