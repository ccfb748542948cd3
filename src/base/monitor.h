/*
 * How library code talks to whoever started it: messages, progress and cancellation.
 * Every function here accepts a NULL monitor, which is silent and never cancels.
 */
#pragma once

#include "base/error.h"

typedef enum {
    MESSAGE_STAGE, /* a long job moves on to its next step */
    MESSAGE_NOTE,
    MESSAGE_WARNING,
} MessageLevel;

typedef struct {
    void (*message)(void *data, MessageLevel level, const char *text);
    /* `fraction` is from 0 to 1, or negative when the end is not known. May be NULL. */
    void (*progress)(void *data, const char *text, double fraction);
    void *data;
    /* Becomes readable, and stays so, once the job should stop. Poll it, never read it. Or -1. */
    int cancel_fd;
} Monitor;

void monitor_stage(const Monitor *monitor, const char *format, ...) G_GNUC_PRINTF(2, 3);
void monitor_note(const Monitor *monitor, const char *format, ...) G_GNUC_PRINTF(2, 3);
void monitor_warn(const Monitor *monitor, const char *format, ...) G_GNUC_PRINTF(2, 3);
void monitor_progress(const Monitor *monitor, double fraction, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static inline int monitor_cancel_fd(const Monitor *monitor)
{
    return monitor ? monitor->cancel_fd : -1;
}

/* Fails with ERROR_CANCELLED once the job should stop. */
bool monitor_keep_going(const Monitor *monitor, GError **error);
