/*
 * Other users' binaries are hostile input, so a process without privilege reads them. The daemon
 * opens the files and passes their descriptors. A parser that dies or hangs is replaced at the
 * next request. Each Parser belongs to one thread.
 */
#pragma once

#include "daemon/context.h"
#include "profile/profile.h"

typedef struct Parser Parser;

/* Starts nothing yet. A request may take `time_limit` seconds. */
Parser *parser_new(Context *context, int time_limit);
void parser_free(Parser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parser, parser_free)

/* As elf_file_identity(); NULL for a file that is not ELF. */
char *parser_identify(Parser *parser, int fd);

/* Hands over a module's file for the next parser_name(). */
bool parser_add_binary(Parser *parser, const Module *module, int fd, GError **error);

/* A copy of the profile with names, and with the code of functions that it has not met before. */
Profile *parser_name(Parser *parser, const Profile *profile, GError **error);

/* Ends the process, and with it the memory of which functions it has met. */
void parser_reset(Parser *parser);

/* Any thread may ask. The CPU time includes that of earlier processes. */
void parser_usage(const Parser *parser, double *cpu_seconds, uint64_t *resident_bytes);

/* The other process: becomes the user "UID:GID" if it is root, and serves standard input. */
bool parser_serve(const char *user, GError **error);

/* The hidden option of the daemon command that leads to parser_serve(). */
#define PARSER_OPTION "parse-as"
