/* Takes finished windows into the history, and keeps that within its bounds. One thread's. */
#pragma once

#include "daemon/collect/sampler.h"

typedef struct WindowWriter WindowWriter;

WindowWriter *window_writer_new(Context *context);
void window_writer_free(WindowWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WindowWriter, window_writer_free)

/* False if the window was dropped, which is logged. A full disk pauses the daemon. */
bool window_writer_store(WindowWriter *writer, const Window *window);

/* Rolls up and expires, if that is due. */
void window_writer_tidy(WindowWriter *writer);

const Sandbox *window_writer_parser(const WindowWriter *writer);
