/* Reading other users' binaries, in a sandbox. Each Sandbox here is one of parser_new(). */
#pragma once

#include "profile/profile.h"
#include "sandbox/sandbox.h"

/* A request may take `time_limit` seconds. Resetting it forgets which functions it has met. */
Sandbox *parser_new(double time_limit);

/* As elf_file_identity(); "" for a file that is not ELF. */
char *parser_identify(Sandbox *parser, int fd, GError **error);

/* Hands over a module's file for the next parser_name(). */
bool parser_add_binary(Sandbox *parser, const Module *module, int fd, double window_seconds,
                       GError **error);

/* A copy of the profile with names, and with the code of functions that it has not met before. */
Profile *parser_name(Sandbox *parser, const Profile *profile, double window_seconds,
                     GError **error);
