#include "sandbox/sandbox.h"

#include "base/child.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "sandbox/message.h"

#include <sys/socket.h>

enum { MAX_MESSAGE_LENGTH = 1024 };

struct Sandbox {
    const SandboxService *service;
    double time_limit;
    Child *child; /* NULL until it is needed */
    int socket;
    double earlier_cpu_seconds;
    _Atomic double cpu_seconds;
    _Atomic uint64_t resident_bytes;
};

Sandbox *sandbox_new(const SandboxService *service, double time_limit)
{
    Sandbox *sandbox = g_new(Sandbox, 1);
    *sandbox = (Sandbox){.service = service, .time_limit = time_limit, .socket = -1};
    return sandbox;
}

void sandbox_free(Sandbox *sandbox)
{
    sandbox_reset(sandbox);
    g_free(sandbox);
}

void sandbox_reset(Sandbox *sandbox)
{
    g_clear_pointer(&sandbox->child, child_free);
    close_fd(&sandbox->socket);
    sandbox->earlier_cpu_seconds = sandbox->cpu_seconds;
    sandbox->resident_bytes = 0;
}

void sandbox_add_usage(const Sandbox *sandbox, double *cpu_seconds, uint64_t *resident_bytes)
{
    *cpu_seconds += sandbox->cpu_seconds;
    *resident_bytes += sandbox->resident_bytes;
}

static bool start(Sandbox *sandbox, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot start the parser of %s", sandbox->service->name);
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    const ChildOptions options = {
        .program = "/proc/self/exe",
        .argv = (char *[]){SANDBOX_PROGRAM, (char *)sandbox->service->name, NULL},
        .envp = (char *[]){"HOME=/", NULL},
        .directory = "/",
        .input_fd = theirs,
#ifndef __SANITIZE_ADDRESS__ /* the sanitizer reserves terabytes */
        .memory_limit = sandbox->service->memory_limit,
#endif
    };
    sandbox->child = child_start(&options, error);
    if (sandbox->child)
        sandbox->socket = g_steal_fd(&ours);
    return sandbox->child != NULL;
}

static GBytes *exchange(Sandbox *sandbox, MessageHeader *header, const SandboxRequest *request,
                        GError **error)
{
    const Channel channel = {sandbox->socket, monotonic_seconds() + sandbox->time_limit};
    g_autoptr(GBytes) body = g_variant_get_data_as_bytes(request->arguments);
    GBytes *reply = NULL;
    if (message_send(&channel, *header, body, request->files, request->file_count))
        reply = message_receive(&channel, header, NULL);
    if (!reply) {
        const char *fate = errno == ETIMEDOUT  ? "ran out of time"
                           : errno == EMSGSIZE ? "had too much to read"
                                               : "died";
        set_error(error, ERROR_FAILED, "the parser of %s %s, and was replaced",
                  sandbox->service->name, fate);
        sandbox_reset(sandbox);
    }
    return reply;
}

static void take_error(const MessageHeader *header, GBytes *body, GError **error)
{
    size_t size;
    const char *message = g_bytes_get_data(body, &size);
    /* A parser must not be able to make its caller stop or pause. */
    ErrorCode code = header->error_code == ERROR_DENIED ? ERROR_DENIED : ERROR_CORRUPT;
    set_error(error, code, "%.*s", (int)MIN(size, MAX_MESSAGE_LENGTH), message);
}

GVariant *sandbox_call(Sandbox *sandbox, size_t operation, const SandboxRequest *request,
                       GError **error)
{
    G_GNUC_UNUSED g_autoptr(GVariant) held = g_variant_ref_sink(request->arguments);
    if (!sandbox->child && !start(sandbox, error))
        return NULL;
    MessageHeader header = {.operation = operation};
    g_autoptr(GBytes) body = exchange(sandbox, &header, request, error);
    if (!body)
        return NULL;
    sandbox->cpu_seconds = sandbox->earlier_cpu_seconds + header.cpu_seconds;
    sandbox->resident_bytes = header.resident_bytes;
    if (header.error_code != NO_ERROR) {
        take_error(&header, body, error);
        return NULL;
    }
    const char *type = sandbox->service->operations[operation].reply_type;
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), body, FALSE));
}
