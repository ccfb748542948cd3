#include "trial/runner.h"

#include <sys/stat.h>

static bool make_folders(Runner *runner, GError **error)
{
    const Scratch *top = runner->scratch->folder;
    const ChildUser *user = runner->children.user;
    runner->folder = scratch_path(top, "files");
    runner->instances = scratch_path(top, "run");
    if (mkdir(runner->folder, 0700) < 0 || mkdir(runner->instances, 0700) < 0 ||
        (user && (chown(runner->folder, -1, user->gid) < 0 || chmod(runner->folder, 0750) < 0)) ||
        chmod(top->path, 0711) < 0)
        return fail_errno(error, "cannot prepare %s", top->path);
    return true;
}

Runner *runner_new(const RunnerOptions *options, GError **error)
{
    g_autoptr(Runner) runner = g_new0(Runner, 1);
    runner->monitor = options->monitor;
    runner->installed = g_strdupv((GStrv)options->installed);
    if (!(runner->scratch = guarded_scratch_new(options->parent, error)))
        return NULL;
    runner->children = (ChildOptions){
        .envp = options->children.envp,
        .directory = options->children.directory,
        .user = options->children.user,
        .nice = options->children.nice,
        .guard_fd = runner->scratch->guard_fd,
    };
    return make_folders(runner, error) ? g_steal_pointer(&runner) : NULL;
}

void runner_free(Runner *runner)
{
    for (Slot slot = 0; slot < SLOT_COUNT; slot++)
        g_clear_pointer(&runner->stand_ins[slot], stand_in_free);
    g_clear_pointer(&runner->scratch, guarded_scratch_free);
    g_strfreev(runner->installed);
    g_free(runner->folder);
    g_free(runner->instances);
    g_free(runner);
}

TrialCommand runner_command(const Runner *runner, char *const *argv, double time_limit)
{
    TrialCommand command = {.child = runner->children, .folder = runner->folder};
    command.child.argv = argv;
    command.child.time_limit = time_limit;
    return command;
}

StandIn *runner_load(Runner *runner, Slot slot, const Variant *variant, GError **error)
{
    if (!runner->stand_ins[slot]) {
        /* Names of one length, so that both sides get stacks and heaps of the same layout. */
        g_autofree char *folder =
            g_build_filename(runner->folder, slot == FIRST_SLOT ? "old" : "new", NULL);
        runner->stand_ins[slot] =
            stand_in_new((const char *const *)runner->installed, folder, error);
    }
    StandIn *stand_in = runner->stand_ins[slot];
    return stand_in && stand_in_load(stand_in, variant, error) ? stand_in : NULL;
}

bool runner_uses_namespaces(const Runner *runner)
{
    return !runner->stand_ins[FIRST_SLOT] || stand_in_uses_namespace(runner->stand_ins[FIRST_SLOT]);
}

bool runner_open_copies(const Runner *runner, GError **error)
{
    bool is_needed = geteuid() == 0 && !runner->children.user && !runner_uses_namespaces(runner);
    return !is_needed || chmod(runner->folder, 0711) == 0 ||
           fail_errno(error, "cannot open %s to the server", runner->folder);
}

char *runner_make_folder(const Runner *runner, const char *name, bool writable, GError **error)
{
    g_autofree char *path = g_build_filename(runner->folder, name, NULL);
    const ChildUser *user = runner->children.user;
    if (mkdir(path, 0700) < 0 || chmod(path, 0750) < 0 ||
        (user && chown(path, writable ? user->uid : (uid_t)-1, user->gid) < 0)) {
        set_error_from_errno(error, "cannot make the folder %s", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}
