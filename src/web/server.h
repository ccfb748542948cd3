/* Serves a site over HTTP, to those who have the token. docs/web.md gives the rules and limits. */
#pragma once

#include "web/site.h"

/* Zero is the default of every field. The strings are borrowed. */
typedef struct {
    const char *address; /* default: 127.0.0.1 */
    int port;            /* see listener_open() */
    const char *token;   /* default: a new random one */
    bool without_token;  /* only on loopback */
    GStrv allowed_hosts; /* beside the loopback names and the address */
} ServerOptions;

typedef struct Server Server;

/* Starts answering, in threads of its own. */
Server *server_start(Site *site, const ServerOptions *options, GError **error);
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)

/* Where to point a browser, with the token. */
char *server_url(const Server *server);

bool server_is_on_loopback(const Server *server);

/* Enforces the time limits until the monitor is cancelled. */
void server_run(Server *server, const Monitor *monitor);
