#include "trial/first_guess.h"

#include "base/clock.h"
#include "base/text.h"
#include "record/procfs.h"
#include "trial/process_tree.h"
#include "trial/sockets.h"

#define IDLE_SECONDS 3.0
#define IDLE_CPU_SHARE 0.03
/* Of the command's age, and at most the seconds. */
#define SHARE_BETWEEN_LOOKS 0.5
#define MOST_SECONDS_BETWEEN_LOOKS 1.0

typedef struct {
    const char *server;
    const char *server_port_option;
    const char *load;
    const char *load_port_option;
    const char *load_options;
} KnownPair;

static const KnownPair known_pairs[] = {
    {"redis-server", "--port", "redis-benchmark", "-p", "-q"},
    {"valkey-server", "--port", "valkey-benchmark", "-p", "-q"},
    {"postgres", "-p", "pgbench", "-p", "-h 127.0.0.1 -S -T 1"},
};

struct FirstGuess {
    char *const *argv;
    ProcessTree *tree;
    double started;
    double next_look;
    double idle_since; /* 0 while it is not idle */
    double idle_cpu_seconds;
    GuessKind kind;
    char *advice;
};

FirstGuess *first_guess_new(pid_t supervisor, char *const *argv)
{
    FirstGuess *guess = g_new(FirstGuess, 1);
    *guess = (FirstGuess){argv, process_tree_new(supervisor), monotonic_seconds()};
    return guess;
}

void first_guess_free(FirstGuess *guess)
{
    process_tree_free(guess->tree);
    g_free(guess->advice);
    g_free(guess);
}

static const KnownPair *find_pair(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    for (size_t i = 0; i < G_N_ELEMENTS(known_pairs); i++) {
        if (g_str_equal(name, known_pairs[i].server) || g_str_equal(name, known_pairs[i].load))
            return &known_pairs[i];
    }
    return NULL;
}

/* The command with {port} for its port, or else after `port_option` if that is known. */
static char *with_port(char *const *argv, int port, const char *port_option)
{
    g_autofree char *command = text_join_command(argv);
    g_autofree char *pattern = g_strdup_printf("(?<![\\d./])%d\\b", port);
    g_autoptr(GRegex) number = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    if (port && g_regex_match(number, command, 0, NULL))
        return g_regex_replace_literal(number, command, -1, 0, "{port}", 0, NULL);
    return port_option ? g_strdup_printf("%s %s {port}", command, port_option)
                       : g_steal_pointer(&command);
}

static char *line_to_use(const char *server, const char *load)
{
    g_autofree char *quoted = g_shell_quote(server);
    return g_strdup_printf("perfsmith optimize --server %s -- %s", quoted, load);
}

static char *advise_on_server(char *const *argv, int port)
{
    const KnownPair *pair = find_pair(argv[0]);
    g_autofree char *server = with_port(argv, port, pair ? pair->server_port_option : NULL);
    g_autofree char *load = pair ? g_strdup_printf("%s %s {port} %s", pair->load,
                                                   pair->load_port_option, pair->load_options)
                                 : g_strdup(strstr(server, "{port}") ? "LOAD {port}" : "LOAD");
    g_autofree char *line = line_to_use(server, load);
    return g_strdup_printf(
        "%s only listens and waits; name it as the server, and give it a load: %s", argv[0], line);
}

/* Some servers write a title over their arguments, and keep only their name in it. */
static GStrv command_of(pid_t pid)
{
    gsize size = 0;
    g_autofree char *words = procfs_read(pid, "cmdline", &size);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    bool is_title = !words || !*words || strchr(words, ' ');
    for (const char *word = words; !is_title && word < words + size; word += strlen(word) + 1)
        g_strv_builder_add(argv, word);
    if (is_title) {
        g_autofree char *name = procfs_read(pid, "comm", NULL);
        g_strv_builder_add(argv, name ? g_strchomp(name) : "SERVER");
    }
    return g_strv_builder_end(argv);
}

static char *advise_on_client(char *const *argv, const SocketUse *use)
{
    g_auto(GStrv) server_argv = command_of(use->server);
    const KnownPair *server_pair = find_pair(server_argv[0]);
    const KnownPair *load_pair = find_pair(argv[0]);
    g_autofree char *server = with_port(server_argv, use->server_port,
                                        server_pair ? server_pair->server_port_option : NULL);
    g_autofree char *load =
        with_port(argv, use->server_port, load_pair ? load_pair->load_port_option : NULL);
    g_autofree char *line = line_to_use(server, load);
    return g_strdup_printf("%s talks to a server that is already running (process %d); to "
                           "optimize that, let perfsmith start its own, with data of its own: %s",
                           argv[0], use->server, line);
}

static bool is_in(const GArray *processes, pid_t pid)
{
    for (size_t i = 0; i < processes->len; i++) {
        if (g_array_index(processes, TreeProcess, i).pid == pid)
            return true;
    }
    return false;
}

static bool waits_for_a_child(pid_t pid)
{
    g_autofree char *place = procfs_read(pid, "wchan", NULL);
    return place && strstr(place, "do_wait");
}

/* A script that starts a server and sleeps before it loads it has a process that does neither. */
static bool only_listens(FirstGuess *guess, int *port)
{
    g_autoptr(SocketTable) sockets = socket_table_read();
    g_autoptr(GHashTable) serving = g_hash_table_new(NULL, NULL);
    const GArray *processes = process_tree_list(guess->tree);
    bool has_other_work = false;
    for (size_t i = 0; i < processes->len; i++) {
        const TreeProcess *process = &g_array_index(processes, TreeProcess, i);
        SocketUse use = socket_use_of(sockets, process->pid, guess->kind == GUESS_NONE);
        if (use.server && !is_in(processes, use.server)) {
            guess->kind = GUESS_CLIENT;
            guess->advice = advise_on_client(guess->argv, &use);
        }
        *port = *port ? *port : use.port;
        has_other_work |= use.is_connected;
        if (use.listens || g_hash_table_contains(serving, GINT_TO_POINTER(process->parent)))
            g_hash_table_add(serving, GINT_TO_POINTER(process->pid));
        else
            has_other_work |= !waits_for_a_child(process->pid);
    }
    return g_hash_table_size(serving) > 0 && !has_other_work;
}

GuessKind first_guess_look(FirstGuess *guess)
{
    double now = monotonic_seconds();
    if (now < guess->next_look || guess->kind == GUESS_SERVER)
        return guess->kind;
    guess->next_look =
        now + MIN((now - guess->started) * SHARE_BETWEEN_LOOKS, MOST_SECONDS_BETWEEN_LOOKS);
    int port = 0;
    bool listens = only_listens(guess, &port);
    double cpu_seconds = listens ? process_tree_cpu_seconds(guess->tree) : 0;
    if (!listens || !guess->idle_since ||
        cpu_seconds - guess->idle_cpu_seconds > IDLE_SECONDS * IDLE_CPU_SHARE) {
        guess->idle_since = listens ? now : 0;
        guess->idle_cpu_seconds = cpu_seconds;
    } else if (now - guess->idle_since >= IDLE_SECONDS) {
        guess->kind = GUESS_SERVER;
        g_free(guess->advice);
        guess->advice = advise_on_server(guess->argv, port);
    }
    return guess->kind;
}

const char *first_guess_advice(const FirstGuess *guess)
{
    return guess->advice;
}
