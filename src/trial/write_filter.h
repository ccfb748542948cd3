/* The system calls by which a file comes to be written, and the seccomp filter that holds them. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* Installs the filter on this process, and gives its listener or -1. It does not allocate. */
int write_filter_install(void);

typedef struct {
    char *path;     /* absolute; NULL if the call writes nothing */
    bool replaces;  /* it empties the file, or puts another there */
    bool is_secret; /* the caller's memory may not be read */
} WriteCall;

WriteCall write_filter_decode(const struct seccomp_notif *held);
