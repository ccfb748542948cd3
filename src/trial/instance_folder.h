/*
 * The fresh folder, {dir}, of one instance of a server.
 *
 * A server that root starts may drop to any user, who must be able to write there, and yet the
 * machine's other users must not. So the folder is open to all, inside a parent that is closed;
 * and in the mount namespaces of the instance's own commands, that parent is replaced by an open
 * one.
 */
#pragma once

#include "base/child.h"

typedef struct {
    char *path;
    char *parent; /* NULL unless the commands must call instance_folder_enter() */
} InstanceFolder;

/* Beneath `parent`, a private folder that others can reach. `user`, who may be NULL, owns it. */
InstanceFolder *instance_folder_new(const char *parent, const ChildUser *user, GError **error);
void instance_folder_free(InstanceFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InstanceFolder, instance_folder_free)

/* For a new process; sets errno. */
bool instance_folder_enter(const InstanceFolder *folder);
