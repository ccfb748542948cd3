#include "base/monitor.h"

#include <poll.h>

G_GNUC_PRINTF(3, 0)
static void send_message(const Monitor *monitor, MessageLevel level, const char *format,
                         va_list arguments)
{
    if (!monitor || !monitor->message)
        return;
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    monitor->message(monitor->data, level, text);
}

void monitor_stage(const Monitor *monitor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_message(monitor, MESSAGE_STAGE, format, arguments);
    va_end(arguments);
}

void monitor_note(const Monitor *monitor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_message(monitor, MESSAGE_NOTE, format, arguments);
    va_end(arguments);
}

void monitor_warn(const Monitor *monitor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_message(monitor, MESSAGE_WARNING, format, arguments);
    va_end(arguments);
}

void monitor_progress(const Monitor *monitor, double fraction, const char *format, ...)
{
    if (!monitor || !monitor->progress)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    monitor->progress(monitor->data, text, fraction);
}

bool monitor_keep_going(const Monitor *monitor, GError **error)
{
    struct pollfd cancel = {.fd = monitor_cancel_fd(monitor), .events = POLLIN};
    if (cancel.fd >= 0 && poll(&cancel, 1, 0) > 0)
        return fail(error, ERROR_CANCELLED, "interrupted");
    return true;
}
