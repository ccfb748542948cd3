#include "cli/optimize_arguments.h"

#include "base/text.h"
#include "cli/quantities.h"
#include "optimize/training.h"
#include "trial/stand_in.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { DEFAULT_RUN_TIME_LIMIT = 30 * 60 };

/* The options that are read further once they are parsed. */
typedef struct {
    char *binary, *test, *bench, *hooks, *bolt_flags;
    char *budget, *training_budget, *run_time_limit, *test_time_limit;
    char *bolt_time_limit, *bolt_memory_limit;
    gboolean duet;
} Texts;

static void texts_clear(Texts *texts)
{
    char *all[] = {texts->binary,          texts->test,
                   texts->bench,           texts->hooks,
                   texts->bolt_flags,      texts->budget,
                   texts->training_budget, texts->test_time_limit,
                   texts->bolt_time_limit, texts->bolt_memory_limit,
                   texts->run_time_limit};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        g_free(all[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Texts, texts_clear)

void optimize_arguments_clear(OptimizeArguments *arguments)
{
    g_free(arguments->binary);
    g_free(arguments->from);
    g_free(arguments->output);
    g_free(arguments->source);
    g_free(arguments->candidate);
    g_free(arguments->bolt);
    g_strfreev(arguments->test);
    g_strfreev(arguments->bench);
    g_strfreev(arguments->bolt_flags);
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
    const GOptionEntry entries[] = {
        {"binary", 0, 0, text, &texts->binary, "Optimize this executable or shared library",
         "PATH"},
        {"top", 0, 0, G_OPTION_ARG_INT, &into->top, "Else the M hottest eligible ones (default: 1)",
         "M"},
        {"test", 0, 0, text, &texts->test,
         "Run as CMD ORIGINAL CANDIDATE; must exit 0 (default: compare the output)", "CMD"},
        {"hooks", 0, 0, text, &texts->hooks, "Take each binary's test from this file", "FILE"},
        {"bench", 0, 0, text, &texts->bench, "Time this instead of the workload", "CMD"},
        {"duet", 0, 0, G_OPTION_ARG_NONE, &texts->duet,
         "Time both at once on one core: far less noise, if CMD can run twice at once"},
        {"profile", 0, 0, text, &into->source, "auto (default), branches, instrument or samples",
         "SOURCE"},
        {"from", 0, 0, text, &into->from, "Use this profile instead of taking one", "INPUT"},
        {"candidate", 0, 0, text, &into->candidate, "Only test and time this ready-made file",
         "FILE"},
        {"output", 'o', 0, text, &into->output, "Write the result here (a folder when M > 1)",
         "FILE"},
        {"deploy", 0, 0, G_OPTION_ARG_NONE, &into->deploy, "Install an accepted result"},
        {"budget", 0, 0, text, &texts->budget, "Time for at most this long (default: 2min)",
         "DURATION"},
        {"training-budget", 0, 0, text, &texts->training_budget,
         "Repeat CMD for a profile for at most this long (default: 1min)", "DURATION"},
        {"run-time-limit", 0, 0, text, &texts->run_time_limit,
         "Give up if one run of CMD takes longer (default: 30min)", "DURATION"},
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
    return cli_parse(cli, error, entries, NULL);
}

static bool check_combination(const OptimizeArguments *arguments, const Texts *texts,
                              const Cli *cli, GError **error)
{
    bool has_command = cli->workload || texts->bench;
    if (!has_command && !arguments->from && !(arguments->candidate && texts->binary))
        return fail(error, ERROR_USAGE, "give a command after --, or a profile with --from");
    if (!cli_check_range("--top", arguments->top, 1, INT_MAX, error))
        return false;
    if (arguments->top > 1 && (texts->binary || arguments->candidate))
        return fail(error, ERROR_USAGE, "--top does not go with --binary or --candidate");
    if (texts->test && texts->hooks)
        return fail(error, ERROR_USAGE, "--test and --hooks both name the test; give one");
    if (arguments->candidate && (arguments->from || arguments->source))
        return fail(error, ERROR_USAGE, "--candidate needs no profile");
    if (arguments->from && g_strcmp0(arguments->source, "instrument") == 0)
        return fail(error, ERROR_USAGE, "--profile instrument does not go with --from");
    if (arguments->deploy && !has_command)
        return fail(error, ERROR_USAGE, "--deploy needs a command to time, after -- or in --bench");
    return training_check_source(arguments->source, error);
}

static bool read_limits(OptimizeOptions *options, const Texts *texts, GError **error)
{
    return cli_parse_positive_duration("--budget", texts->budget, &options->budget, error) &&
           cli_parse_positive_duration("--training-budget", texts->training_budget,
                                       &options->training_budget, error) &&
           cli_parse_positive_duration("--run-time-limit", texts->run_time_limit,
                                       &options->run_time_limit, error) &&
           cli_parse_positive_duration("--test-time-limit", texts->test_time_limit,
                                       &options->test_time_limit, error) &&
           cli_parse_positive_duration("--bolt-time-limit", texts->bolt_time_limit,
                                       &options->bolt.time_limit, error) &&
           cli_parse_size("--bolt-memory-limit", texts->bolt_memory_limit,
                          &options->bolt.memory_limit, error) &&
           (!texts->bolt_memory_limit || options->bolt.memory_limit > 0 ||
            fail(error, ERROR_USAGE, "--bolt-memory-limit must be above 0"));
}

/* A mistyped test should not come to light only after minutes of work. */
static bool check_program(char *const *argv, GError **error)
{
    g_autofree char *found = argv ? g_find_program_in_path(argv[0]) : NULL;
    if (!argv || found)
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

/* The command runs many times, and only a file can be read again. */
static const char *choose_input(const OptimizeArguments *arguments, const Cli *cli)
{
    struct stat status;
    if (g_strcmp0(arguments->from, "-") == 0 || fstat(STDIN_FILENO, &status) < 0)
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
    g_auto(Texts) texts = {0};
    if (!parse_words(cli, arguments, &texts, error) ||
        !check_combination(arguments, &texts, cli, error) ||
        !read_words(texts.test, "--test", &arguments->test, error) ||
        !read_words(texts.bench, "--bench", &arguments->bench, error) ||
        !read_words(texts.bolt_flags, "--bolt-flags", &arguments->bolt_flags, error))
        return false;
    arguments->options = (OptimizeOptions){
        .candidate = arguments->candidate,
        .workload = cli->workload,
        .source = arguments->source,
        .test = arguments->test,
        .bench = arguments->bench,
        .duet = texts.duet,
        .run_time_limit = DEFAULT_RUN_TIME_LIMIT,
        .bolt = {.program = arguments->bolt, .extra_flags = arguments->bolt_flags},
        .input = choose_input(arguments, cli),
        .monitor = &cli->monitor,
    };
    return read_limits(&arguments->options, &texts, error) && check_program(cli->workload, error) &&
           check_program(arguments->test, error) && check_program(arguments->bench, error) &&
           (!texts.binary || (arguments->binary = find_binary(texts.binary, error))) &&
           (!texts.hooks || (arguments->hooks = hooks_load(texts.hooks, error)));
}
