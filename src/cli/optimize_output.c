#include "cli/optimize_output.h"

#include "cli/overwrite.h"

#include <stdlib.h>
#include <sys/stat.h>

static char *output_path(const OptimizeArguments *arguments, const char *binary, GPtrArray *taken)
{
    bool has_several = arguments->top > 1 || arguments->binaries->len > 1;
    if (!has_several && !g_file_test(arguments->output, G_FILE_TEST_IS_DIR) &&
        !g_str_has_suffix(arguments->output, "/"))
        return g_strdup(arguments->output);
    g_autofree char *name = g_path_get_basename(binary);
    g_autofree char *path = g_build_filename(arguments->output, name, NULL);
    for (size_t i = 0; i < taken->len; i++) {
        /* Another binary of this run has the same name. */
        if (g_strcmp0(taken->pdata[i], path) == 0)
            return g_build_filename(arguments->output, binary, NULL);
    }
    return g_steal_pointer(&path);
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;
    return stat(path, &one) == 0 && stat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

static void add_words(GStrvBuilder *inputs, char *const *words)
{
    if (!words)
        return;
    g_autofree char *program = g_find_program_in_path(words[0]);
    g_strv_builder_addv(inputs, (const char **)words);
    if (program)
        g_strv_builder_add(inputs, program);
}

static GStrv list_inputs(const OptimizeArguments *arguments, const GPtrArray *targets)
{
    const OptimizeOptions *options = &arguments->options;
    g_autoptr(GStrvBuilder) inputs = g_strv_builder_new();
    char *const *commands[] = {options->test, options->bench, options->workload.server,
                               options->workload.setup, options->workload.ready};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        add_words(inputs, commands[i]);
    if (options->candidates)
        g_strv_builder_addv(inputs, (const char **)options->candidates);
    if (arguments->from)
        g_strv_builder_addv(inputs, (const char **)arguments->from);
    if (arguments->profiled)
        g_strv_builder_addv(inputs, (const char **)arguments->profiled);
    for (size_t i = 0; i < targets->len; i++)
        g_strv_builder_add(inputs, ((const Target *)targets->pdata[i])->original);
    return g_strv_builder_end(inputs);
}

/* A rewrite that nobody has deployed. */
static bool is_earlier_candidate(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    g_autoptr(Target) target = real ? target_open(real, NULL, NULL) : NULL;
    return target && !target->deployment && target->eligibility == INELIGIBLE_OPTIMIZED;
}

/* The user's own candidates are known only to the store. */
static bool is_stored_candidate(Store *store, const char *path)
{
    g_autofree char *hash = file_hash(path, NULL);
    g_autofree char *real = realpath(path, NULL);
    g_autoptr(Target) target = hash && real ? target_open(real, NULL, NULL) : NULL;
    AttemptQuery query = {.candidate_hash = hash, .limit = 1};
    g_autoptr(GPtrArray) attempts = target ? store_find_attempts(store, &query, NULL) : NULL;
    return attempts && attempts->len > 0 && !target->deployment;
}

static bool is_any_file(const char *path)
{
    (void)path;
    return true;
}

static bool check_output(const Cli *cli, const OptimizeArguments *arguments,
                         const GPtrArray *targets, const char *output, GError **error)
{
    for (size_t i = 0; i < targets->len; i++) {
        const char *path = ((const Target *)targets->pdata[i])->path;
        if (is_same_file(output, path))
            return fail(error, ERROR_USAGE,
                        "-o would replace %s itself; use --deploy, which keeps the original", path);
    }
    if (g_file_test(output, G_FILE_TEST_EXISTS) && !g_file_test(output, G_FILE_TEST_IS_REGULAR))
        return fail(error, ERROR_USAGE, "-o %s is not a regular file", output);
    g_auto(GStrv) inputs = list_inputs(arguments, targets);
    OverwriteRule rule = {(const char *const *)inputs, is_earlier_candidate,
                          "an earlier candidate"};
    if (is_stored_candidate(arguments->options.builds.store, output))
        rule.is_earlier_result = is_any_file;
    if (!cli_check_overwrite(cli, output, &rule, error))
        return false;
    g_autofree char *folder = g_path_get_dirname(output);
    if (g_mkdir_with_parents(folder, 0777) < 0 || access(folder, W_OK) < 0)
        return fail_errno(error, "cannot write in %s", folder);
    return true;
}

GPtrArray *optimize_plan_outputs(const Cli *cli, const OptimizeArguments *arguments,
                                 const GPtrArray *targets, GError **error)
{
    g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < targets->len; i++) {
        const Target *target = targets->pdata[i];
        char *output = arguments->output && optimize_takes(&arguments->options, target)
                           ? output_path(arguments, target->path, outputs)
                           : NULL;
        g_ptr_array_add(outputs, output);
        if (output && !check_output(cli, arguments, targets, output, error))
            return NULL;
    }
    return g_steal_pointer(&outputs);
}

bool optimize_write_output(const BinaryResult *result, const char *output, GError **error)
{
    struct stat installed;
    mode_t mode = stat(result->attempt.path, &installed) == 0 ? installed.st_mode & 0777 : 0777;
    return file_copy(result->candidate, output, mode, error);
}
