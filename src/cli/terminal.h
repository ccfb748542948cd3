/*
 * The whole screen and single keys, for as long as a Terminal lives. What is printed meanwhile,
 * by this process or its children, is held back and appears once the screen has been put back.
 */
#pragma once

#include "base/error.h"

typedef struct Terminal Terminal;

/* Beyond the characters. */
enum { KEY_END_OF_INPUT = 256, KEY_UP, KEY_DOWN, KEY_LEFT, KEY_RIGHT, KEY_PAGE_UP, KEY_PAGE_DOWN };

/* Whether both standard input and standard output are a terminal that can do this. */
bool terminal_is_present(void);

Terminal *terminal_open(GError **error);
void terminal_close(Terminal *terminal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Terminal, terminal_close)

size_t terminal_height(const Terminal *terminal);

/* Replaces the screen. The text must be printable; the line `highlighted` may be past its end. */
void terminal_draw(Terminal *terminal, const char *text, size_t highlighted);

/* The keys that are waiting, as an array of int. Call it when standard input is readable. */
GArray *terminal_read_keys(void);
