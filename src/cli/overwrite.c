#include "cli/overwrite.h"

#include "base/cleanup.h"
#include "deploy/state.h"
#include "store/store.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && is_same(&status, file);
}

/* A word may hold a file's name among other things: `--config=FILE`, `@FILE`, `cat <FILE`. */
static bool word_names(const char *word, const struct stat *file)
{
    if (leads_to(word, file))
        return true;
    g_auto(GStrv) parts = g_strsplit_set(word, " \t\n=@,;|<'\"", -1);
    for (char **part = parts; *part; part++) {
        if (leads_to(*part, file))
            return true;
    }
    return false;
}

static bool words_name(const char *const *words, const struct stat *file)
{
    for (; words && *words; words++) {
        if (word_names(*words, file))
            return true;
    }
    return false;
}

static bool is_input(const Cli *cli, const OverwriteRule *rule, const struct stat *file)
{
    struct stat standard_input;
    return (fstat(STDIN_FILENO, &standard_input) == 0 && is_same(&standard_input, file)) ||
           words_name((const char *const *)cli->arguments, file) ||
           words_name((const char *const *)cli->workload, file) || words_name(rule->inputs, file);
}

static bool is_in(const char *folder, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *parent = real ? g_path_get_dirname(real) : NULL;
    struct stat status;
    return parent && stat(parent, &status) == 0 && leads_to(folder, &status);
}

/* A uftrace recording, and perf.data with a file for each thread, are folders. */
static bool is_in_input_folder(const Cli *cli, const char *path)
{
    for (char **operand = cli->arguments; *operand; operand++) {
        if (is_in(*operand, path))
            return true;
    }
    return false;
}

static bool is_kept_by_us(const Cli *cli, const char *path)
{
    g_autofree char *store = store_resolve_location(cli->store);
    g_autofree char *state = deploy_state_directory();
    const char *const places[][2] = {
        {store, "catalog.sqlite"}, {store, "blobs/"}, {state, "journal/"}, {state, "originals/"}};
    g_autofree char *real = realpath(path, NULL);
    for (size_t i = 0; real && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *folder = realpath(places[i][0], NULL);
        g_autofree char *prefix = folder ? g_build_filename(folder, places[i][1], NULL) : NULL;
        if (prefix && g_str_has_prefix(real, prefix))
            return true;
    }
    return false;
}

/* The mode does not tell: a library may lack the right to run, and on some mounts all files have
 * it. */
static bool is_program(const char *path, const struct stat *file)
{
    char start[SELFMAG] = {0};
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || read(fd, start, sizeof start) < 0)
        return file->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
    return memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, "#!", 2) == 0;
}

bool cli_check_overwrite(const Cli *cli, const char *path, const OverwriteRule *rule,
                         GError **error)
{
    struct stat file;
    if (!path || g_str_equal(path, "-") || stat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return true;
    if (is_input(cli, rule, &file) || is_in_input_folder(cli, path))
        return fail(error, ERROR_USAGE, "-o would replace the input %s; name another file", path);
    if (is_kept_by_us(cli, path))
        return fail(error, ERROR_USAGE,
                    "-o would replace %s, which perfsmith keeps; name another file", path);
    if (file.st_size == 0 || (rule->is_earlier_result && rule->is_earlier_result(path)))
        return true;
    if (is_program(path, &file))
        return fail(error, ERROR_USAGE, "-o would replace the program %s; name another file", path);
    if (rule->is_earlier_result)
        return fail(error, ERROR_USAGE,
                    "-o would replace %s, which is not %s and may be an input; name another file, "
                    "or remove it first",
                    path, rule->result);
    return true;
}
