#include "symbols/files/debuginfod.h"

#include "base/cleanup.h"
#include "base/library.h"

#include <elfutils/debuginfod.h>
#include <stdlib.h>

typedef struct {
    LIBRARY_FUNCTION(debuginfod_begin);
    LIBRARY_FUNCTION(debuginfod_end);
    LIBRARY_FUNCTION(debuginfod_find_executable);
    LIBRARY_FUNCTION(debuginfod_find_debuginfo);
    LIBRARY_FUNCTION(debuginfod_set_progressfn);
    LIBRARY_FUNCTION(debuginfod_set_user_data);
    LIBRARY_FUNCTION(debuginfod_get_user_data);
} Libdebuginfod;

static const LibrarySymbol SYMBOLS[] = {
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_begin),
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_end),
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_find_executable),
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_find_debuginfo),
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_set_progressfn),
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_set_user_data),
    LIBRARY_SYMBOL(Libdebuginfod, debuginfod_get_user_data),
    {0},
};

struct Debuginfod {
    Libdebuginfod library;
    debuginfod_client *handle;
};

static bool load(Libdebuginfod *library, GError **error)
{
    return library_load(DEBUGINFOD_SONAME, "libdebuginfod1", SYMBOLS, library, error);
}

bool debuginfod_is_wanted(void)
{
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && urls[strspn(urls, " ")];
}

/* Returns nonzero to stop. It is given no data of ours, so it has to look the library up again. */
static int report_progress(debuginfod_client *handle, long done, long total)
{
    Libdebuginfod library;
    if (!load(&library, NULL))
        return 0;
    const Monitor *monitor = library.debuginfod_get_user_data(handle);
    monitor_progress(monitor, total > 0 ? (double)done / total : -1, "downloading symbols");
    return !monitor_keep_going(monitor, NULL);
}

Debuginfod *debuginfod_connect(const Monitor *monitor, GError **error)
{
    g_autofree Debuginfod *client = g_new0(Debuginfod, 1);
    if (!load(&client->library, error))
        return NULL;
    client->handle = client->library.debuginfod_begin();
    if (!client->handle) {
        set_error(error, ERROR_FAILED, "cannot start the debuginfod client");
        return NULL;
    }
    client->library.debuginfod_set_user_data(client->handle, (void *)monitor);
    client->library.debuginfod_set_progressfn(client->handle, report_progress);
    return g_steal_pointer(&client);
}

void debuginfod_disconnect(Debuginfod *client)
{
    client->library.debuginfod_end(client->handle);
    g_free(client);
}

ElfFile *debuginfod_fetch(Debuginfod *client, DebuginfodKind kind, const char *build_id)
{
    const Libdebuginfod *library = &client->library;
    const unsigned char *id = (const unsigned char *)build_id; /* a length of 0 means hex */
    char *path = NULL;
    AUTO_FD int fd = kind == DEBUGINFOD_EXECUTABLE
                         ? library->debuginfod_find_executable(client->handle, id, 0, &path)
                         : library->debuginfod_find_debuginfo(client->handle, id, 0, &path);
    ElfFile *file = fd < 0 ? NULL : elf_file_open_fd(fd, path, NULL);
    free(path);
    return file;
}
