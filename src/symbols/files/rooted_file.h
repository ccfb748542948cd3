/* Opens paths that a profile, a binary or another process supplied, and so cannot be trusted. */
#pragma once

#include "base/error.h"

/*
 * Opens a regular file for reading; a FIFO or a device is refused without being opened. With a
 * `root`, the path and the symlinks in it are resolved as if that folder were "/".
 */
int rooted_file_open(const char *root, const char *path, GError **error);

/* The same, but a symlink as the last component is refused. */
int rooted_file_open_no_follow(const char *root, const char *path, GError **error);

/* An O_PATH descriptor of a folder, or -1. */
int rooted_folder_open(const char *root, const char *path);

/* How to call that file in a message. */
char *rooted_file_name(const char *root, const char *path);
