/* Counts how often a file, or the files in a folder, are opened. Starting a program opens it. */
#pragma once

#include "base/error.h"

/* A descriptor to close when done, or -1. */
int open_watch_start(const char *path, GError **error);

/* The opens since the last call. Two that overlap in time may count as one. */
size_t open_watch_take(int watch);
