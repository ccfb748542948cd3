/* Whole files: reading, hashing, atomic writing, and scratch folders. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <sys/types.h>

/* The content of a regular file, mapped. Anything else is refused, and a FIFO does not block. */
GBytes *file_map(const char *path, GError **error);
GBytes *file_map_fd(int fd, const char *name, GError **error);

/* Reads `fd` (a pipe, a file in /proc) to its end; ERROR_LIMIT past `limit` bytes. */
GBytes *file_read_fd(int fd, const char *name, size_t limit, GError **error);

bool file_write_all(int fd, const void *data, size_t size, const char *name, GError **error);

/* Appends the whole of the regular file `from` to `to`; `name` is the destination's. */
bool file_copy_fd(int from, int to, const char *name, GError **error);

/* The SHA-256 of a regular file, in hex. */
char *file_hash(const char *path, GError **error);
char *file_hash_fd(int fd, const char *name, GError **error);

/* Whether the text, which may be NULL, has the form of one, and so is safe as a file name. */
bool file_is_hash(const char *text);

/*
 * A file that appears under its name whole and durable, or not at all. Until it is committed it
 * has no name, so a kill leaves nothing behind. A symlink at `path` is replaced, not followed.
 */
typedef struct {
    int fd; /* write here */
    int directory;
    char *path;
    char *temporary_name; /* set while the file has one */
} AtomicFile;

/* `mode` is reduced by the umask. */
AtomicFile *atomic_file_open(const char *path, mode_t mode, GError **error);
void atomic_file_free(AtomicFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AtomicFile, atomic_file_free)

bool atomic_file_commit(AtomicFile *file, GError **error);

/* One-step forms of AtomicFile. */
bool file_write(const char *path, const void *data, size_t size, mode_t mode, GError **error);
bool file_copy(const char *from, const char *to, mode_t mode, GError **error);

/* Removes a file or a tree, following no symlink and crossing no mount. Best effort. */
void file_remove_tree(const char *path);

/* A private folder that goes, with its content, when it is freed. */
typedef struct {
    char *path; /* absolute and without symlinks, as the kernel would name it */
} Scratch;

/* Beneath `parent`, or the temporary directory when that is NULL. */
Scratch *scratch_new(const char *parent, GError **error);
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

char *scratch_path(const Scratch *scratch, const char *name);
