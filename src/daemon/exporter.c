#include "daemon/exporter.h"

#include "base/library.h"
#include "web/listener.h"

#include <microhttpd.h>

enum { MOST_CONNECTIONS = 16, IDLE_SECONDS = 10 };

struct Exporter {
    LIBRARY_FUNCTION(MHD_start_daemon);
    LIBRARY_FUNCTION(MHD_stop_daemon);
    LIBRARY_FUNCTION(MHD_create_response_from_buffer);
    LIBRARY_FUNCTION(MHD_add_response_header);
    LIBRARY_FUNCTION(MHD_queue_response);
    LIBRARY_FUNCTION(MHD_destroy_response);
    struct MHD_Daemon *server;
    Metrics *metrics;
};

static const LibrarySymbol symbols[] = {
    LIBRARY_SYMBOL(Exporter, MHD_start_daemon),
    LIBRARY_SYMBOL(Exporter, MHD_stop_daemon),
    LIBRARY_SYMBOL(Exporter, MHD_create_response_from_buffer),
    LIBRARY_SYMBOL(Exporter, MHD_add_response_header),
    LIBRARY_SYMBOL(Exporter, MHD_queue_response),
    LIBRARY_SYMBOL(Exporter, MHD_destroy_response),
    {0},
};

static enum MHD_Result respond(void *data, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version G_GNUC_UNUSED,
                               const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
                               void **state G_GNUC_UNUSED)
{
    const Exporter *exporter = data;
    bool is_known = g_str_equal(path, "/metrics") && g_str_equal(method, "GET");
    g_autofree char *text = is_known ? metrics_text(exporter->metrics) : g_strdup("GET /metrics\n");
    struct MHD_Response *response =
        exporter->MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    exporter->MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4");
    enum MHD_Result result = exporter->MHD_queue_response(
        connection, is_known ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
    exporter->MHD_destroy_response(response);
    return result;
}

static bool listen_at(const char *where, Listener *listener, GError **error)
{
    const char *colon = strrchr(where, ':');
    g_autofree char *address = colon ? g_strndup(where, colon - where) : NULL;
    uint64_t port;
    if (!g_ascii_string_to_unsigned(colon ? colon + 1 : where, 10, 0, UINT16_MAX, &port, NULL))
        return fail(error, ERROR_CORRUPT, "'%s' is not PORT or ADDRESS:PORT", where);
    if (address)
        g_strstrip(g_strdelimit(address, "[]", ' '));
    return listener_open(listener, address && *address ? address : NULL, (int)port, false, error);
}

Exporter *exporter_start(Context *context, const char *where, GError **error)
{
    g_autoptr(Exporter) exporter = g_new0(Exporter, 1);
    exporter->metrics = context->metrics;
    Listener listener;
    if (!library_load("libmicrohttpd.so.12", "libmicrohttpd12", symbols, exporter, error) ||
        !listen_at(where, &listener, error)) {
        g_prefix_error(error, "metrics-listen: ");
        return NULL;
    }
    exporter->server = exporter->MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, respond, exporter,
        MHD_OPTION_LISTEN_SOCKET, listener.fd, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_END);
    if (!exporter->server) {
        set_error(error, ERROR_FAILED, "cannot serve the metrics");
        return NULL;
    }
    context_log(context, LOG_INFO, "listening", NULL, "http://%s:%u/metrics", listener.host,
                listener.port);
    return g_steal_pointer(&exporter);
}

void exporter_free(Exporter *exporter)
{
    if (exporter->server)
        exporter->MHD_stop_daemon(exporter->server);
    g_free(exporter);
}
