#include "base/lines.h"
#include "cli/input.h"
#include "cli/quantities.h"
#include "profile/grouping.h"
#include "store/store.h"
#include "web/server.h"

enum { SHORTEST_TOKEN = 16, LONGEST_TOKEN = 1024 };

typedef struct {
    char *address;
    int port;
    char *token_file;
    gboolean without_token;
    GStrv allowed_hosts;
    char *baseline;
    Monitor terminal; /* for what the pages need not repeat */
    WarningLog *warnings;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->address);
    g_free(arguments->token_file);
    g_strfreev(arguments->allowed_hosts);
    g_free(arguments->baseline);
    g_clear_pointer(&arguments->warnings, warning_log_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static char *read_token(const char *path, GError **error)
{
    g_autofree char *token = lines_read_text(path, LONGEST_TOKEN, error);
    if (!token)
        return NULL;
    g_strstrip(token);
    if (strlen(token) >= SHORTEST_TOKEN && g_str_is_ascii(token) && !strpbrk(token, " \t\n"))
        return g_steal_pointer(&token);
    set_error(error, ERROR_CORRUPT, "%s must hold one word of at least %d ASCII characters", path,
              SHORTEST_TOKEN);
    return NULL;
}

static bool serve(Cli *cli, const SiteOptions *shown, const Arguments *arguments, GError **error)
{
    g_autofree char *token = NULL;
    if (arguments->token_file && !(token = read_token(arguments->token_file, error)))
        return false;
    ServerOptions options = {arguments->address, arguments->port, token, arguments->without_token,
                             arguments->allowed_hosts};
    cli_catch_interrupts(cli);
    g_autoptr(Site) site = site_new(shown);
    g_autoptr(Server) server = server_start(site, &options, error);
    if (!server)
        return false;
    if (!server_is_on_loopback(server))
        monitor_warn(&arguments->terminal,
                     "other machines can reach this address, and the token and the "
                     "profiles travel unencrypted; put a TLS proxy in front");
    g_autofree char *url = server_url(server);
    cli_print(cli, "%s\n", url);
    monitor_note(&arguments->terminal, "Showing %s at the address above. Ctrl-C stops.",
                 shown->title);
    server_run(server, &cli->monitor);
    return true;
}

static bool serve_input(Cli *cli, Input *input, const Arguments *arguments, GError **error)
{
    if (!input_complete_operands(input, cli, 1, 1, error))
        return false;
    const char *operand = cli->arguments[0];
    g_autoptr(Profile) profile = NULL;
    g_autoptr(Profile) baseline = NULL;
    if (!arguments->baseline)
        profile = input_load(input, cli, operand, NAME_FUNCTIONS, error);
    else if (!input_load_pair(input, cli, (const char *[]){arguments->baseline, operand},
                              NAME_FUNCTIONS, &baseline, &profile, error))
        return false;
    if (!profile)
        return false;
    g_autofree char *selection = input_describe_selection(input);
    SiteOptions shown = {
        .title = path_last_part(operand),
        .selection = selection,
        .profile = profile,
        .baseline = baseline,
        .symbolizer = input->symbolizer,
        .sources = &input->sources,
        .warnings = arguments->warnings,
    };
    return serve(cli, &shown, arguments, error);
}

static bool serve_store(Cli *cli, Input *input, const Arguments *arguments, GError **error)
{
    if (arguments->baseline || !filter_is_empty(&input->filter))
        return fail(error, ERROR_USAGE,
                    "--baseline and filters need an INPUT; the store's pages have their own");
    g_autoptr(Store) store = store_open_read_only(cli->store, error);
    if (!store || !input_prepare(input, cli, error))
        return false;
    SiteOptions shown = {
        .title = store_name(store),
        .store = cli->store,
        .symbolizer = input->symbolizer,
        .sources = &input->sources,
        .warnings = arguments->warnings,
    };
    return serve(cli, &shown, arguments, error);
}

static int run(Cli *cli, GError **error)
{
    g_auto(Input) input = {.needs_code = true, .keeps_time = true};
    g_auto(Arguments) arguments = {.port = -1};
    const GOptionArg one = G_OPTION_ARG_FILENAME;
    const GOptionArg many = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"port", 0, 0, G_OPTION_ARG_INT, &arguments.port,
         "Listen on this port; 0 for any (default: 7357 if it is free)", "PORT"},
        {"listen", 0, 0, one, &arguments.address, "Listen here, not on 127.0.0.1", "ADDRESS"},
        {"allow-host", 0, 0, many, &arguments.allowed_hosts, "Answer to this name too", "NAME"},
        {"token-file", 0, 0, one, &arguments.token_file, "Use this token, not a new one", "FILE"},
        {"no-token", 0, 0, G_OPTION_ARG_NONE, &arguments.without_token,
         "Let every user of this machine in"},
        {"source-root", 0, 0, many, &input.sources.roots, "Show sources beneath this too", "DIR"},
        {"baseline", 0, 0, one, &arguments.baseline, "Show the change from this profile", "INPUT"},
        {0},
    };
    if (!cli_parse(cli, error, entries, input_options(&input), NULL) ||
        !cli_check_range("--port", arguments.port, 0, UINT16_MAX, error))
        return CLI_ERROR;
    if (arguments.token_file && arguments.without_token) {
        set_error(error, ERROR_USAGE, "give --token-file or --no-token, not both");
        return CLI_ERROR;
    }
    arguments.terminal = cli->monitor;
    arguments.warnings = warning_log_new(&cli->monitor);
    bool has_input = cli->argument_count > 0 || range_is_given(&input.range);
    bool done = (has_input ? serve_input : serve_store)(cli, &input, &arguments, error);
    return done ? EXIT_DONE : CLI_ERROR;
}

static const Command command = {
    .name = "serve",
    .usage = "[INPUT...]",
    .summary = "Show the store, or one profile, in a browser",
    .description = "Prints the URL to open, which carries the token. Sources are shown only from "
                   "beneath the current\ndirectory, --source-root, --source-dir and --substitute.",
    .max_operands = SIZE_MAX,
    .takes_store = true,
    .run = run,
};
REGISTER_COMMAND(command);
