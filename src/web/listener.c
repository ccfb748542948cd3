#include "web/listener.h"

#include "base/cleanup.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <sys/socket.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static bool parse_address(const char *text, Address *address, Listener *listener, GError **error)
{
    if (!text || g_ascii_strcasecmp(text, "localhost") == 0)
        text = "127.0.0.1";
    g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(text), "[]", ' '));
    *address = (Address){.v6 = {0}};
    if (inet_pton(AF_INET, bare, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        listener->is_loopback = ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        listener->is_wildcard = address->v4.sin_addr.s_addr == INADDR_ANY;
        g_strlcpy(listener->host, bare, sizeof listener->host);
    } else if (inet_pton(AF_INET6, bare, &address->v6.sin6_addr) == 1) {
        address->v6.sin6_family = AF_INET6;
        listener->is_loopback = IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
        listener->is_wildcard = IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
        g_snprintf(listener->host, sizeof listener->host, "[%s]", bare);
    } else {
        return fail(error, ERROR_USAGE,
                    "--listen takes an IP address, not '%s'; --port gives the port", text);
    }
    return true;
}

static bool bind_port(int fd, Address *address, int port)
{
    /* The port is at the same place in both families. */
    address->v4.sin_port = htons(port);
    bool is_v4 = address->any.sa_family == AF_INET;
    return bind(fd, &address->any, is_v4 ? sizeof address->v4 : sizeof address->v6) == 0;
}

bool listener_open(Listener *listener, const char *address_text, int port, bool only_loopback,
                   GError **error)
{
    Address address;
    if (!parse_address(address_text, &address, listener, error))
        return false;
    if (only_loopback && !listener->is_loopback)
        return fail(error, ERROR_USAGE, "other machines can reach %s, so it needs a token",
                    listener->host);

    AUTO_FD int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0)
        return fail_errno(error, "cannot make a socket for %s", listener->host);
    bool is_bound =
        port >= 0 ? bind_port(fd, &address, port)
                  : bind_port(fd, &address, LISTENER_USUAL_PORT) || bind_port(fd, &address, 0);
    socklen_t size = sizeof address;
    if (!is_bound || listen(fd, SOMAXCONN) < 0 || getsockname(fd, &address.any, &size) < 0)
        return fail_errno(error, "cannot listen on %s:%d (--port 0 takes any free port)",
                          listener->host, MAX(port, 0));
    listener->port = ntohs(address.v4.sin_port);
    listener->fd = g_steal_fd(&fd);
    return true;
}
