#include "store/reserve.h"

#include "base/file.h"
#include "store/internal.h"

#include <fcntl.h>
#include <sys/stat.h>

#define RESERVE "reserve"

/* The most is for a log of 4 MiB that must go into the catalogue before it can be used again. */
enum { PIECE_BYTES = 256 << 10, MOST_BYTES = 6 << 20 };

static off_t size_of(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

void reserve_keep(const char *directory)
{
    if (!directory)
        return;
    off_t catalog_bytes = size_of(directory, CATALOG) + size_of(directory, CATALOG "-wal");
    off_t missing = MIN(catalog_bytes, MOST_BYTES) - size_of(directory, RESERVE);
    if (missing <= 0)
        return;
    g_autofree char *path = g_build_filename(directory, RESERVE, NULL);
    AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* Zeros would take no room in a sparse copy, or on a file system that compresses. */
    g_autofree uint32_t *noise = g_malloc(PIECE_BYTES);
    for (size_t i = 0; i < PIECE_BYTES / sizeof *noise; i++)
        noise[i] = g_random_int();
    while (fd >= 0 && missing > 0 && file_write_all(fd, noise, PIECE_BYTES, path, NULL))
        missing -= PIECE_BYTES;
}

void reserve_release(const char *directory)
{
    g_autofree char *path = directory ? g_build_filename(directory, RESERVE, NULL) : NULL;
    if (path)
        unlink(path);
}
