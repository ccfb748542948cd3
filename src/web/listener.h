/* The socket that the server listens on. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>

#define LISTENER_USUAL_PORT 7357

typedef struct {
    int fd;
    char host[INET6_ADDRSTRLEN + 2]; /* as in a URL */
    unsigned port;
    bool is_loopback;
    bool is_wildcard;
} Listener;

/*
 * `address` is numeric or "localhost"; NULL is 127.0.0.1. Port 0 is any free one; a negative port
 * is the usual one if that is free, else any. With `only_loopback`, another address is refused.
 */
bool listener_open(Listener *listener, const char *address, int port, bool only_loopback,
                   GError **error);
