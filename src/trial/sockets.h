/* What a process does with stream sockets, from /proc. Nothing here connects to anything. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The machine's TCP and Unix sockets at one moment. */
typedef struct SocketTable SocketTable;

SocketTable *socket_table_read(void);
void socket_table_free(SocketTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SocketTable, socket_table_free)

typedef struct {
    bool listens;
    int port;          /* on which it listens, if by TCP */
    bool is_connected; /* by TCP, to anything */
    pid_t server;      /* a process of this machine of which it is a client, or 0 */
    int server_port;   /* likewise, if by TCP */
} SocketUse;

/* Looking for the server reads every process's descriptors. */
SocketUse socket_use_of(const SocketTable *table, pid_t pid, bool finds_server);
