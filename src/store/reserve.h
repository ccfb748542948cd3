/*
 * SQLite needs room for its log even to delete. So a local store that has a history holds some room
 * in a file, which it gives up to make room on a full disk. For a fleet's store these do nothing.
 */
#pragma once

/* As far as there is room. `directory` is NULL for a fleet's store. */
void reserve_keep(const char *directory);

void reserve_release(const char *directory);
