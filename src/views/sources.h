/* Finds and reads the source files that a profile names, also after they have moved. */
#pragma once

#include "base/error.h"
#include "symbols/source_evidence.h"

/* Zero is the default of every field. The lists end with NULL. */
typedef struct SourceOptions {
    GStrv substitutions; /* "OLD=NEW" or "OLD:NEW", perhaps several with commas between them */
    GStrv directories;   /* searched for ever shorter tails of the path */
    /* A profile may name any path. When confined, only files beneath `roots` are read. */
    bool is_confined;
    GStrv roots;
} SourceOptions;

void source_options_clear(SourceOptions *options);

/*
 * A confined copy. Its roots are those given, the directories that sources are searched in or
 * moved to, and the current directory unless that is the root or a home directory.
 */
SourceOptions source_options_confined(const SourceOptions *options);

/* A usage error for a malformed substitution or a directory that is not there. */
bool source_options_check(const SourceOptions *options, GError **error);

/* `path` with the first substitution that fits applied; else a copy. */
char *source_substitute(const SourceOptions *options, const char *path);

/*
 * The text of the file. ERROR_NOT_FOUND, or ERROR_DENIED if it lies outside the roots. Unless
 * `code` is NULL, a file that may have been edited since that was built is not taken.
 */
char *source_read(const SourceOptions *options, const char *path, const BuiltCode *code,
                  GError **error);

/* The same as lines, without their ends. */
GStrv source_read_lines(const SourceOptions *options, const char *path, const BuiltCode *code,
                        GError **error);
