/* LNT profiles as files: stored in either version, rendered in base64, or made from perf.data. */
#pragma once

#include "formats/lnt/versions.h"

/* Whether the bytes start as a profile of either version, or as its rendered form. */
bool lnt_recognise(GBytes *content);

/* A cut file gives what it has, with `is_cut` set. */
LntProfile *lnt_read(GBytes *content, GError **error);

bool lnt_load_all_code(LntProfile *profile, GError **error);

/* In the version that it was read from, a profile keeps its bytes. */
GBytes *lnt_serialise(LntProfile *profile, unsigned version, const Monitor *monitor,
                      GError **error);

/* Writes DIRECTORY/PREFIX<random>.lntprof, creating the directory, and returns the file's name. */
char *lnt_save_in_directory(GBytes *content, const char *directory, const char *prefix,
                            GError **error);
