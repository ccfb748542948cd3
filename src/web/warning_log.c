#include "web/warning_log.h"

enum { MOST_KEPT = 256 };

struct WarningLog {
    Monitor *monitor;
    Monitor original;
    GMutex lock;
    char *latest[MOST_KEPT]; /* a ring */
    size_t count;
};

static void take_message(void *data, MessageLevel level, const char *text)
{
    WarningLog *log = data;
    if (log->original.message)
        log->original.message(log->original.data, level, text);
    if (level == MESSAGE_STAGE)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    char **slot = &log->latest[log->count++ % MOST_KEPT];
    g_free(*slot);
    *slot = g_strdup(text);
}

static void pass_on_progress(void *data, const char *text, double fraction)
{
    const WarningLog *log = data;
    log->original.progress(log->original.data, text, fraction);
}

WarningLog *warning_log_new(Monitor *monitor)
{
    WarningLog *log = g_new0(WarningLog, 1);
    log->monitor = monitor;
    log->original = *monitor;
    g_mutex_init(&log->lock);
    monitor->message = take_message;
    monitor->progress = monitor->progress ? pass_on_progress : NULL;
    monitor->data = log;
    return log;
}

void warning_log_free(WarningLog *log)
{
    log->original.cancel_fd = log->monitor->cancel_fd;
    *log->monitor = log->original;
    for (size_t i = 0; i < MOST_KEPT; i++)
        g_free(log->latest[i]);
    g_mutex_clear(&log->lock);
    g_free(log);
}

size_t warning_log_count(WarningLog *log)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    return log->count;
}

void warning_list_add(GPtrArray *texts, const char *text)
{
    if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, g_strdup(text));
}

void warning_log_copy(WarningLog *log, size_t first, GPtrArray *texts)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    for (size_t i = MAX(first, log->count - MIN(log->count, MOST_KEPT)); i < log->count; i++)
        warning_list_add(texts, log->latest[i % MOST_KEPT]);
}
