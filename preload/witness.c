/*
 * A loader audit library (rtld-audit(7)) that lists the files whose code a process runs, in the
 * file that PERFSMITH_WITNESS names. It serves users who may not use perf_event; see
 * trial/code_watch.h.
 */
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ldd has the loader map everything, and ends before this is set. */
static bool is_running;

static void report(const struct link_map *map)
{
    const char *list = getenv("PERFSMITH_WITNESS");
    char path[PATH_MAX];
    if (!list || !realpath(*map->l_name ? map->l_name : "/proc/self/exe", path))
        return;
    int fd = open(list, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t written = write(fd, path, strlen(path) + 1);
    (void)written;
    close(fd);
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)lmid;
    (void)cookie;
    if (is_running)
        report(map);
    return 0;
}

/* Called just before main(). The cookie is the program's own entry in the loader's list. */
void la_preinit(uintptr_t *cookie)
{
    is_running = true;
    for (const struct link_map *map = (const struct link_map *)*cookie; map; map = map->l_next)
        report(map);
}
