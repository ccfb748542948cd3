/*
 * The name that a file has beside an installed one during a deployment's exchange. The kernel
 * goes on calling the displaced file by it, in /proc/PID/maps, for as long as a process runs it.
 */
#pragma once

/* A new such name for the file `name`. */
char *spare_name_new(const char *name);

/* If `path` ends in such a name, shortens it in place to the installed file's; returns `path`. */
char *spare_path_restore(char *path);
