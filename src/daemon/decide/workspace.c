#include "daemon/decide/workspace.h"

#include "base/trust.h"

#include <sys/stat.h>

#define MARKER "scratch"
#define STANDARD_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { LOWEST_PRIORITY = 19, PASSABLE_FOLDER = 0711 };

GStrv workspace_environment(const char *path, const char *home)
{
    const char *search = g_getenv("PATH");
    GStrv environment = g_environ_setenv(NULL, "PATH", search ? search : STANDARD_PATH, TRUE);
    environment = g_environ_setenv(environment, "PERFSMITH_BINARY", path, TRUE);
    environment = g_environ_setenv(environment, "HOME", home ? home : "/", TRUE);
    return home ? g_environ_setenv(environment, "TMPDIR", home, TRUE) : environment;
}

void workspace_clear_leftovers(const char *folder)
{
    g_autofree char *marker = g_build_filename(folder, MARKER, NULL);
    g_autofree char *scratch = g_file_read_link(marker, NULL);
    /* After a reboot, anybody may have made a folder of that name. */
    if (scratch && config_trust(scratch, NULL))
        file_remove_tree(scratch);
    unlink(marker);
}

static bool make_folders(Workspace *workspace, const Config *config, const char *folder,
                         GError **error)
{
    workspace_clear_leftovers(folder);
    workspace->scratch = scratch_new(NULL, error);
    if (!workspace->scratch)
        return false;
    workspace->marker = g_build_filename(folder, MARKER, NULL);
    workspace->home = scratch_path(workspace->scratch, "home");
    const ChildUser *user = config->user;
    if (symlink(workspace->scratch->path, workspace->marker) < 0 ||
        mkdir(workspace->home, S_IRWXU) < 0 ||
        (user && chown(workspace->home, user->uid, user->gid) < 0) ||
        chmod(workspace->scratch->path, PASSABLE_FOLDER) < 0)
        return fail_errno(error, "cannot prepare %s", workspace->scratch->path);
    return true;
}

Workspace *workspace_new(const Config *config, const char *path, const char *folder,
                         const Monitor *monitor, GError **error)
{
    static const BinaryRule no_rule = {0};
    const BinaryRule *rule = config_rule(config, path);
    rule = rule ? rule : &no_rule;
    const Hook *hook = config_hook(config, path);
    g_autoptr(Workspace) workspace = g_new0(Workspace, 1);
    if ((hook && !config_trust(hook->script, error)) || !config_trust_workload(rule, error) ||
        !make_folders(workspace, config, folder, error))
        return NULL;
    workspace->test[0] = hook ? hook->script : NULL;
    workspace->environment = workspace_environment(path, workspace->home);
    workspace->options = (OptimizeOptions){
        .workload = rule_workload(rule),
        .test = hook ? workspace->test : NULL,
        .bench = rule->benchmark,
        .meter = {rule->maximize, rule->minimize, rule->guards},
        .duet = rule->duet,
        .takes_unchecked = rule->unchecked,
        .min_gain = rule->min_gain,
        .budget = config->benchmark_budget,
        .test_time_limit = config->hook_time_limit,
        .bolt.program = config->bolt,
        .bolt.time_limit = config->bolt_time_limit,
        .bolt.memory_limit = config->bolt_memory_limit,
        .bolt.user = config->user,
        .bolt.nice = (int)MIN(config->nice, LOWEST_PRIORITY),
        .children.envp = workspace->environment,
        .children.directory = rule->directory ? rule->directory : workspace->home,
        .children.user = config->user,
        .children.nice = (int)MIN(config->nice, LOWEST_PRIORITY),
        .scratch_parent = workspace->scratch->path,
        .monitor = monitor,
    };
    workspace->options.workload.time_limit = config->benchmark_time_limit;
    return g_steal_pointer(&workspace);
}

void workspace_free(Workspace *workspace)
{
    g_clear_pointer(&workspace->scratch, scratch_free);
    if (workspace->marker)
        unlink(workspace->marker);
    g_free(workspace->marker);
    g_free(workspace->home);
    g_strfreev(workspace->environment);
    g_free(workspace);
}

char *workspace_gates(const Config *config, const char *path)
{
    const BinaryRule *rule = config_rule(config, path);
    const Hook *hook = config_hook(config, path);
    g_autofree char *script = hook ? file_hash(hook->script, NULL) : NULL;
    g_autoptr(GString) all = g_string_new(script);
    if (rule) {
        const GStrv commands[] = {rule->benchmark, rule->restart, rule->health, rule->server,
                                  rule->setup,     rule->ready,   rule->guards};
        for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
            g_autofree char *words = commands[i] ? g_strjoinv("\t", commands[i]) : NULL;
            g_string_append_printf(all, "\n%s", words ? words : "");
        }
        g_string_append_printf(all, "\n%d %d %g\n%s\n%s", rule->duet, rule->unchecked,
                               rule->min_gain, rule->maximize ? rule->maximize : "",
                               rule->minimize ? rule->minimize : "");
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}
