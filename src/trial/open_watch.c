#include "trial/open_watch.h"

#include "base/cleanup.h"
#include "base/cursor.h"

#include <sys/inotify.h>

int open_watch_start(const char *path, GError **error)
{
    AUTO_FD int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    /* The kernel folds equal events that follow each other; the closes keep the opens apart. */
    if (watch < 0 || inotify_add_watch(watch, path, IN_OPEN | IN_CLOSE) < 0) {
        set_error_from_errno(error, "cannot watch %s with inotify", path);
        return -1;
    }
    return g_steal_fd(&watch);
}

size_t open_watch_take(int watch)
{
    size_t opens = 0;
    char buffer[4096];
    for (ssize_t size; (size = read(watch, buffer, sizeof buffer)) > 0;) {
        Cursor events = cursor_over(buffer, (size_t)size);
        while (cursor_left(&events) > 0) {
            struct inotify_event event;
            cursor_copy(&events, &event, sizeof event);
            cursor_skip(&events, event.len);
            opens += (event.mask & IN_OPEN) && !(event.mask & IN_ISDIR);
        }
    }
    return opens;
}
