#include "cli/optimize_arguments.h"

#include "base/text.h"
#include "cli/export_code.h"
#include "cli/quantities.h"
#include "optimize/training.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { DEFAULT_RUN_TIME_LIMIT = 30 * 60 };

/* The options that are read further once they are parsed. */
typedef struct {
    GStrv binaries;
    char *test, *bench, *hooks, *server, *setup, *ready, *bolt_flags, *min_gain;
    char *budget, *training_budget, *run_time_limit, *start_time_limit, *test_time_limit;
    char *bolt_time_limit, *bolt_memory_limit;
    gboolean duet, unchecked;
} Texts;

static void texts_clear(Texts *texts)
{
    char *all[] = {texts->test,
                   texts->bench,
                   texts->hooks,
                   texts->server,
                   texts->setup,
                   texts->ready,
                   texts->bolt_flags,
                   texts->min_gain,
                   texts->budget,
                   texts->training_budget,
                   texts->run_time_limit,
                   texts->start_time_limit,
                   texts->test_time_limit,
                   texts->bolt_time_limit,
                   texts->bolt_memory_limit};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        g_free(all[i]);
    g_strfreev(texts->binaries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Texts, texts_clear)

void optimize_arguments_clear(OptimizeArguments *arguments)
{
    char *texts[] = {arguments->output, arguments->source, arguments->bolt, arguments->maximize,
                     arguments->minimize};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    GStrv lists[] = {arguments->from,       arguments->profiled,  arguments->workload_words,
                     arguments->candidates, arguments->guards,    arguments->test,
                     arguments->bench,      arguments->server,    arguments->setup,
                     arguments->ready,      arguments->bolt_flags};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    g_clear_pointer(&arguments->binaries, g_ptr_array_unref);
    g_clear_pointer(&arguments->hooks, hooks_free);
}

char *find_binary(const char *name, GError **error)
{
    char *path = realpath(name, NULL);
    int cause = errno;
    if (!path && !(path = resolve_program(name, NULL))) {
        errno = cause;
        set_error_from_errno(error, "cannot find %s", name);
    }
    return path;
}

static bool parse_words(Cli *cli, OptimizeArguments *into, Texts *texts, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry entries[] = {
        {"binary", 0, 0, list, &texts->binaries,
         "Optimize this executable or shared library; repeat it for a set", "PATH"},
        {"top", 0, 0, G_OPTION_ARG_INT, &into->top, "Else the M hottest eligible ones (default: 1)",
         "M"},
        {"server", 0, 0, text, &texts->server,
         "Optimize this server, with the command after -- as its load; {port} and {dir} are filled "
         "in",
         "CMD"},
        {"setup", 0, 0, text, &texts->setup, "Fill {dir} before each start of the server", "CMD"},
        {"ready", 0, 0, text, &texts->ready,
         "Exits 0 once the server is ready (default: {port} accepts a connection)", "CMD"},
        {"maximize", 0, 0, text, &into->maximize,
         "This figure in the output decides (known: pgbench, wrk, redis-benchmark)", "REGEX"},
        {"minimize", 0, 0, text, &into->minimize, "The same, where less is better", "REGEX"},
        {"guard", 0, 0, list, &into->guards, "This figure must not get worse; repeatable", "REGEX"},
        {"min-gain", 0, 0, text, &texts->min_gain, "Accept no smaller gain (default: 3%)",
         "PERCENT"},
        {"test", 0, 0, text, &texts->test,
         "Run as CMD ORIGINAL CANDIDATE; must exit 0 (default: compare output and files)", "CMD"},
        {"hooks", 0, 0, text, &texts->hooks, "Take each binary's test from this file", "FILE"},
        {"bench", 0, 0, text, &texts->bench, "Time this instead of the workload", "CMD"},
        {"duet", 0, 0, G_OPTION_ARG_NONE, &texts->duet,
         "Time both at once on the same cores: far less noise, if two can run at once"},
        {"profile", 0, 0, text, &into->source, "auto (default), branches, instrument or samples",
         "SOURCE"},
        {"from", 0, 0, list, &into->from,
         "Use this profile, also of an earlier build, instead of taking one; repeatable", "INPUT"},
        {"profiled-binary", 0, 0, list, &into->profiled,
         "The file that --from recorded, or its original; repeatable", "FILE"},
        {"candidate", 0, 0, list, &into->candidates,
         "Only test and time this ready-made file; one for each --binary", "FILE"},
        {"output", 'o', 0, text, &into->output, "Write the result here (a folder for several)",
         "FILE"},
        {"deploy", 0, 0, G_OPTION_ARG_NONE, &into->deploy, "Install an accepted result"},
        {"unchecked", 0, 0, G_OPTION_ARG_NONE, &texts->unchecked,
         "Write or deploy a rewrite even if it cannot be checked"},
        {0},
    };
    const GOptionEntry limits[] = {
        {"budget", 0, 0, text, &texts->budget, "Time for at most this long (default: 2min)",
         "DURATION"},
        {"training-budget", 0, 0, text, &texts->training_budget,
         "Repeat CMD for a profile for at most this long (default: 1min)", "DURATION"},
        {"run-time-limit", 0, 0, text, &texts->run_time_limit,
         "Give up if one run of CMD takes longer (default: 30min)", "DURATION"},
        {"start-time-limit", 0, 0, text, &texts->start_time_limit,
         "Give up on a server that is not ready by then (default: 1min)", "DURATION"},
        {"test-time-limit", 0, 0, text, &texts->test_time_limit,
         "Fail a test that runs longer (default: 10min)", "DURATION"},
        {"bolt", 0, 0, text, &into->bolt, BOLT_OPTION_HELP, "PROGRAM"},
        {"bolt-flags", 0, 0, text, &texts->bolt_flags, "More flags for BOLT's rewrite", "FLAGS"},
        {"bolt-time-limit", 0, 0, text, &texts->bolt_time_limit,
         "For one run of BOLT (default: 30min)", "DURATION"},
        {"bolt-memory-limit", 0, 0, text, &texts->bolt_memory_limit,
         "For BOLT (default: 3/4 of the machine's)", "SIZE"},
        {0},
    };
    into->top = 1;
    return cli_parse(cli, error, entries, limits, NULL);
}

static bool check_combination(const OptimizeArguments *arguments, const Texts *texts,
                              const Cli *cli, GError **error)
{
    bool has_command = cli->workload || texts->bench;
    if (!has_command && !arguments->from && !(arguments->candidates && texts->binaries))
        return fail(error, ERROR_USAGE, "give a command after --, or a profile with --from");
    if (!cli_check_range("--top", arguments->top, 1, INT_MAX, error))
        return false;
    if (arguments->top > 1 && (texts->binaries || arguments->candidates))
        return fail(error, ERROR_USAGE, "--top does not go with --binary or --candidate");
    guint binaries = texts->binaries ? g_strv_length(texts->binaries) : 1;
    if (arguments->candidates && g_strv_length(arguments->candidates) != binaries)
        return fail(error, ERROR_USAGE, "give one --candidate for each --binary, in their order");
    if (!has_command && (arguments->maximize || arguments->minimize || arguments->guards))
        return fail(error, ERROR_USAGE, "figures need a command that prints them, after --");
    if (texts->test && texts->hooks)
        return fail(error, ERROR_USAGE, "--test and --hooks both name the test; give one");
    if (arguments->candidates && (arguments->from || arguments->source))
        return fail(error, ERROR_USAGE, "--candidate needs no profile");
    if (arguments->from && g_strcmp0(arguments->source, "instrument") == 0)
        return fail(error, ERROR_USAGE, "--profile instrument does not go with --from");
    if (arguments->profiled && !arguments->from)
        return fail(error, ERROR_USAGE, "--profiled-binary needs its profile, with --from");
    if (arguments->deploy && !has_command)
        return fail(error, ERROR_USAGE, "--deploy needs a command to time, after -- or in --bench");
    return training_check_source(arguments->source, error) &&
           check_profiled_binaries(arguments->profiled, error);
}

static bool read_limits(OptimizeOptions *options, const Texts *texts, GError **error)
{
    return cli_parse_positive_duration("--budget", texts->budget, &options->budget, error) &&
           cli_parse_positive_duration("--training-budget", texts->training_budget,
                                       &options->training_budget, error) &&
           cli_parse_positive_duration("--run-time-limit", texts->run_time_limit,
                                       &options->workload.time_limit, error) &&
           cli_parse_positive_duration("--start-time-limit", texts->start_time_limit,
                                       &options->workload.start_time_limit, error) &&
           cli_parse_positive_duration("--test-time-limit", texts->test_time_limit,
                                       &options->test_time_limit, error) &&
           cli_parse_positive_duration("--bolt-time-limit", texts->bolt_time_limit,
                                       &options->bolt.time_limit, error) &&
           cli_parse_size("--bolt-memory-limit", texts->bolt_memory_limit,
                          &options->bolt.memory_limit, error) &&
           (!texts->bolt_memory_limit || options->bolt.memory_limit > 0 ||
            fail(error, ERROR_USAGE, "--bolt-memory-limit must be above 0"));
}

static bool read_min_gain(const char *text, double *min_gain, GError **error)
{
    double percent = 0;
    *min_gain = DEFAULT_MIN_GAIN;
    if (!text)
        return true;
    if (!g_regex_match_simple("^ *0+([.,]0*)? *%? *$", text, G_REGEX_RAW, 0) &&
        !cli_parse_percent("--min-gain", text, &percent, error))
        return false;
    /* `speedup` is a fraction, so 0.05 may well be meant as one. */
    if (percent > 0 && percent < 1 && !strchr(text, '%'))
        return fail(error, ERROR_USAGE, "--min-gain %s could be %s%% or %g%%; write the sign", text,
                    text, percent * 100);
    *min_gain = percent / 100;
    return true;
}

/* A mistyped test should not come to light only after minutes of work. */
static bool check_program(char *const *argv, GError **error)
{
    g_autofree char *found = argv ? g_find_program_in_path(argv[0]) : NULL;
    if (!argv || found || strstr(argv[0], FOLDER_MARK))
        return true;
    bool is_here = g_file_test(argv[0], G_FILE_TEST_IS_REGULAR);
    if (is_here && !strchr(argv[0], '/'))
        return fail(error, ERROR_NOT_FOUND, "%s is not on PATH; write ./%s", argv[0], argv[0]);
    return fail(error, ERROR_NOT_FOUND, "cannot run %s: %s", argv[0],
                is_here ? "it is not executable; use chmod +x" : "there is no such program");
}

static bool read_words(const char *text, const char *option, GStrv *words, GError **error)
{
    return !text || (*words = text_split_command(text, option, error));
}

static bool read_command(const char *text, const char *option, GStrv *argv, GError **error)
{
    return read_words(text, option, argv, error) && check_program(*argv, error);
}

/* A shell's operators would become arguments, and the server would start with half its setup. */
static bool read_server_command(const char *text, const char *option, GStrv *argv, GError **error)
{
    static const char *const operators[] = {"|", "||", "&", "&&", "<", ">", ">>", "2>&1", NULL};
    if (!read_command(text, option, argv, error))
        return false;
    for (char **word = *argv; word && *word; word++) {
        if (g_strv_contains(operators, *word))
            return fail(error, ERROR_USAGE, "no shell runs %s, so put '%s' inside sh -c \"...\"",
                        option, *word);
    }
    return true;
}

static bool read_commands(OptimizeArguments *arguments, const Texts *texts, GError **error)
{
    return read_command(texts->test, "--test", &arguments->test, error) &&
           read_command(texts->bench, "--bench", &arguments->bench, error) &&
           read_server_command(texts->server, "--server", &arguments->server, error) &&
           read_server_command(texts->setup, "--setup", &arguments->setup, error) &&
           read_server_command(texts->ready, "--ready", &arguments->ready, error) &&
           read_words(texts->bolt_flags, "--bolt-flags", &arguments->bolt_flags, error);
}

static bool find_binaries(GPtrArray *paths, char *const *names, GError **error)
{
    for (; names && *names; names++) {
        g_autofree char *path = find_binary(*names, error);
        if (!path)
            return false;
        if (g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
            return fail(error, ERROR_USAGE, "--binary names %s twice", path);
        g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return true;
}

static GStrv copy_workload_words(const Cli *cli)
{
    static const char *const with_value[] = {"--top", "--output", "-o", NULL};
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t i = 0; cli->arguments[i]; i++) {
        const char *word = cli->arguments[i];
        g_autofree char *name = g_strndup(word, strcspn(word, "="));
        if (g_strv_contains(with_value, name))
            i += !strchr(word, '=') && cli->arguments[i + 1];
        else if (!g_str_equal(word, "--deploy"))
            g_strv_builder_add(words, word);
    }
    if (cli->workload) {
        g_strv_builder_add(words, "--");
        g_strv_builder_addv(words, (const char **)cli->workload);
    }
    return g_strv_builder_end(words);
}

static bool check_workloads(const OptimizeOptions *options, GError **error)
{
    Workload workload = options_workload(options);
    Workload benchmark = options_benchmark(options);
    g_autoptr(Meter) meter = meter_new(&options->meter, error);
    return meter && workload_check(&workload, false, error) &&
           workload_check(&benchmark, options->duet, error) &&
           check_program(options->workload.command, error);
}

/* The command runs many times, and only a file can be read again. */
static const char *choose_input(const OptimizeArguments *arguments, const Cli *cli)
{
    struct stat status;
    bool is_taken = arguments->from && g_strv_contains((const char *const *)arguments->from, "-");
    if (is_taken || fstat(STDIN_FILENO, &status) < 0)
        return NULL;
    if (S_ISREG(status.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0)
        return "/proc/self/fd/0";
    if (S_ISFIFO(status.st_mode))
        monitor_warn(&cli->monitor, "a pipe cannot be read again, so the command gets no input; "
                                    "redirect a file with <");
    return NULL;
}

bool optimize_arguments_parse(OptimizeArguments *arguments, Cli *cli, GError **error)
{
    arguments->binaries = g_ptr_array_new_with_free_func(g_free);
    arguments->workload_words = copy_workload_words(cli);
    g_auto(Texts) texts = {0};
    if (!parse_words(cli, arguments, &texts, error) ||
        !check_combination(arguments, &texts, cli, error) ||
        !read_commands(arguments, &texts, error) ||
        (texts.hooks && !(arguments->hooks = hooks_load(texts.hooks, error))))
        return false;
    OptimizeOptions *options = &arguments->options;
    *options = (OptimizeOptions){
        .candidates = arguments->candidates,
        .workload = {.command = cli->workload,
                     .input = choose_input(arguments, cli),
                     .time_limit = DEFAULT_RUN_TIME_LIMIT,
                     .server = arguments->server,
                     .setup = arguments->setup,
                     .ready = arguments->ready},
        .source = arguments->source,
        .test = arguments->test,
        .hooks = arguments->hooks,
        .bench = arguments->bench,
        .meter = {arguments->maximize, arguments->minimize, arguments->guards},
        .duet = texts.duet,
        .takes_unchecked = texts.unchecked,
        .bolt = {.program = arguments->bolt, .extra_flags = arguments->bolt_flags},
        .advises = true,
        .monitor = &cli->monitor,
    };
    return read_limits(options, &texts, error) &&
           read_min_gain(texts.min_gain, &options->min_gain, error) &&
           check_workloads(options, error) &&
           find_binaries(arguments->binaries, texts.binaries, error);
}
