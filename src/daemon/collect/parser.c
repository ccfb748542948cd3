#include "daemon/collect/parser.h"

#include "base/file.h"
#include "daemon/collect/parser_message.h"
#include "formats/pprof/pprof.h"

#include <sys/mman.h>
#include <sys/socket.h>

enum { MAX_REPLY_BYTES = 256 << 20 };

struct Parser {
    Context *context;
    int time_limit;
    Child *child; /* NULL until it is needed */
    ChildUser user;
    int socket;
    double earlier_cpu_seconds;
    _Atomic double cpu_seconds;
    _Atomic uint64_t resident_bytes;
};

Parser *parser_new(Context *context, int time_limit)
{
    Parser *parser = g_new(Parser, 1);
    *parser = (Parser){.context = context, .time_limit = time_limit, .socket = -1};
    return parser;
}

void parser_free(Parser *parser)
{
    parser_reset(parser);
    g_free(parser);
}

void parser_reset(Parser *parser)
{
    g_clear_pointer(&parser->child, child_free);
    close_fd(&parser->socket);
    parser->earlier_cpu_seconds = parser->cpu_seconds;
    parser->resident_bytes = 0;
}

void parser_usage(const Parser *parser, double *cpu_seconds, uint64_t *resident_bytes)
{
    *cpu_seconds += parser->cpu_seconds;
    *resident_bytes += parser->resident_bytes;
}

/* It drops its privilege itself, which also keeps that user's other processes from tracing it. */
static bool start(Parser *parser, const Config *config, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot start the parser");
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    const struct timeval limit = {.tv_sec = parser->time_limit};
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

    parser->user = config->user_ids;
    g_autofree char *option =
        g_strdup_printf("--" PARSER_OPTION "=%u:%u", config->user_ids.uid, config->user_ids.gid);
    const ChildOptions options = {
        .argv = (char *[]){"/proc/self/exe", "daemon", option, NULL},
        .envp = (char *[]){"HOME=/", NULL},
        .directory = "/",
        .input_fd = theirs,
    };
    parser->child = child_start(&options, error);
    if (parser->child)
        parser->socket = g_steal_fd(&ours);
    return parser->child != NULL;
}

/* The reply takes the place of the request. */
static bool ask(Parser *parser, ParserMessage *message, int fd, GError **error)
{
    g_autoptr(Config) config = context_config(parser->context);
    if (memcmp(&parser->user, &config->user_ids, sizeof parser->user) != 0)
        parser_reset(parser);
    if (!parser->child && !start(parser, config, error))
        return false;
    message->window_seconds = config->window;
    if (!parser_message_send(parser->socket, message, fd) ||
        !parser_message_receive(parser->socket, message, NULL)) {
        parser_reset(parser);
        return fail(error, ERROR_FAILED, "the parser of binaries died or hung, and was replaced");
    }
    parser->cpu_seconds = parser->earlier_cpu_seconds + message->cpu_seconds;
    parser->resident_bytes = message->resident_bytes;
    return true;
}

char *parser_identify(Parser *parser, int fd)
{
    ParserMessage message = {.request = PARSE_IDENTIFY};
    g_autoptr(GError) error = NULL;
    if (!ask(parser, &message, fd, &error)) {
        context_trouble(parser->context, "parse", NULL, error);
        return NULL;
    }
    return *message.identity ? g_strdup(message.identity) : NULL;
}

bool parser_add_binary(Parser *parser, const Module *module, int fd, GError **error)
{
    ParserMessage message = {.request = PARSE_ADD_BINARY};
    g_strlcpy(message.identity, module->build_id, sizeof message.identity);
    g_strlcpy(message.root, module->root ? module->root : "", sizeof message.root);
    g_strlcpy(message.path, module->path, sizeof message.path);
    return ask(parser, &message, fd, error);
}

Profile *parser_name(Parser *parser, const Profile *profile, GError **error)
{
    const char *name = "a window";
    AUTO_FD int file = memfd_create("window", MFD_CLOEXEC);
    if (file < 0) {
        set_error_from_errno(error, "cannot hand over %s", name);
        return NULL;
    }
    g_autoptr(GBytes) bare = pprof_encode(profile);
    ParserMessage message = {.request = PARSE_NAME};
    if (!file_write_all(file, g_bytes_get_data(bare, NULL), g_bytes_get_size(bare), name, error) ||
        !ask(parser, &message, file, error))
        return NULL;
    /* Copied, not mapped: the parser could still change it. */
    lseek(file, 0, SEEK_SET);
    g_autoptr(GBytes) named = file_read_fd(file, name, MAX_REPLY_BYTES, error);
    return named ? pprof_decode(named, NULL, error) : NULL;
}
