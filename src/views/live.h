/* What `top` shows of the last few seconds, and how the user moves about in it. */
#pragma once

#include "symbols/symbolizer.h"

typedef enum { LIVE_FUNCTIONS, LIVE_BINARIES, LIVE_CALLERS, LIVE_CODE } LivePage;

typedef struct LiveView LiveView;

/* The symbolizer must outlive it. */
LiveView *live_view_new(Symbolizer *symbolizer);
void live_view_free(LiveView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LiveView, live_view_free)

/* Takes over the named profile of the latest interval, and forgets an old one. */
void live_view_add(LiveView *view, Profile *interval);

/* Moves the cursor down, or scrolls code. */
void live_view_move(LiveView *view, int rows);

/* Callers and code are those of the function under the cursor; without one, nothing happens. */
void live_view_show(LiveView *view, LivePage page);
LivePage live_view_page(const LiveView *view);

/* Appends at most `height` printable lines. Returns which of them has the cursor, or SIZE_MAX. */
size_t live_view_write(LiveView *view, size_t height, GString *out);
