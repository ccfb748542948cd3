#include "optimize/job.h"

#include "base/text.h"
#include "events/image.h"

#include <sys/stat.h>

char *job_make_folder(const Job *job, const char *name, GError **error)
{
    g_autofree char *path = scratch_path(job->outcome->scratch, name);
    const ChildUser *user = job->options->children.user;
    if (mkdir(path, 0700) < 0 || (user && chown(path, user->uid, user->gid) < 0)) {
        set_error_from_errno(error, "cannot make the folder %s", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

/* Whatever the umask: the scratch folder is what keeps others out. */
static char *open_to_children(const char *path, GError **error)
{
    if (chmod(path, 0755) == 0)
        return g_strdup(path);
    set_error_from_errno(error, "cannot set the mode of %s", path);
    return NULL;
}

char *job_write_file(const Job *job, const char *name, GBytes *content, GError **error)
{
    g_autofree char *path = scratch_path(job->outcome->scratch, name);
    size_t size;
    const void *data = g_bytes_get_data(content, &size);
    return file_write(path, data, size, 0600, error) ? open_to_children(path, error) : NULL;
}

char *job_copy_file(const Job *job, const char *name, const char *from, GError **error)
{
    g_autofree char *path = scratch_path(job->outcome->scratch, name);
    return file_copy(from, path, 0600, error) ? open_to_children(path, error) : NULL;
}

static bool make_scratch(Job *job, GError **error)
{
    Scratch *scratch = job->outcome->scratch = scratch_new(job->options->scratch_parent, error);
    if (!scratch)
        return false;
    const ChildUser *user = job->options->children.user;
    if (user && (chown(scratch->path, -1, user->gid) < 0 || chmod(scratch->path, 0750) < 0))
        return fail_errno(error, "cannot open %s to the user who runs BOLT", scratch->path);
    return true;
}

Job *job_new(const OptimizeOptions *options, Outcome *outcome, GError **error)
{
    g_autoptr(Job) job = g_new0(Job, 1);
    job->options = options;
    job->monitor = options->monitor;
    job->outcome = outcome;
    job->name = g_path_get_basename(options->path);
    const char *original = options->original ? options->original : options->path;
    if (!make_scratch(job, error) ||
        !(job->original = job_copy_file(job, "original", original, error)) ||
        !(job->elf = elf_file_open(job->original, error)))
        return NULL;
    return g_steal_pointer(&job);
}

void job_free(Job *job)
{
    for (Side side = 0; side < SIDE_COUNT; side++)
        g_clear_pointer(&job->stand_ins[side], stand_in_free);
    g_clear_pointer(&job->rewriter, rewriter_free);
    g_clear_pointer(&job->elf, elf_file_unref);
    g_free(job->name);
    g_free(job->original);
    g_free(job);
}

StandIn *job_stand_in(Job *job, Side side, const char *file, GError **error)
{
    if (!job->stand_ins[side]) {
        /* Names of one length, so that both sides get stacks and heaps of the same layout. */
        g_autofree char *folder =
            scratch_path(job->outcome->scratch, side == SIDE_ORIGINAL ? "old" : "new");
        job->stand_ins[side] = stand_in_new(job->options->path, folder, error);
    }
    StandIn *stand_in = job->stand_ins[side];
    return stand_in && stand_in_load(stand_in, file, error) ? stand_in : NULL;
}

TrialCommand command_of(const OptimizeOptions *options, char *const *argv, const char *folder)
{
    const ChildOptions *children = &options->children;
    return (TrialCommand){
        .child = {.argv = argv,
                  .envp = children->envp,
                  .directory = children->directory,
                  .user = children->user,
                  .nice = children->nice,
                  .time_limit = options->run_time_limit},
        .input = options->input,
        .folder = folder,
    };
}

TrialCommand job_command(const Job *job, char *const *argv)
{
    return command_of(job->options, argv, job->outcome->scratch->path);
}

char *const *job_workload(const Job *job)
{
    return job->options->workload ? job->options->workload : job->options->bench;
}

bool job_is_stand_in(const Job *job, const StandIn *stand_in, const char *path)
{
    const char *mapped =
        stand_in_uses_namespace(stand_in) ? job->options->path : stand_in_path(stand_in);
    /* A file without a build id gets this name if its namespace ends before it is identified. */
    g_autofree char *gone = g_strconcat(mapped, DELETED_SUFFIX, NULL);
    return g_str_equal(path, mapped) || g_str_equal(path, gone);
}

char *job_explain_never_mapped(const Job *job, const StandIn *stand_in, char *const *argv)
{
    g_autofree char *command = text_join_command(argv);
    const char *without_namespace =
        "; without a mount namespace, a script must start a static or musl program as "
        "\"$PERFSMITH_STAND_IN\"";
    return g_strdup_printf("never mapped: %s did not run %s; it must start the program itself, "
                           "not talk to one that is running%s",
                           command, job->options->path,
                           stand_in_uses_namespace(stand_in) ? "" : without_namespace);
}

char *explain_failed_run(const Trial *trial)
{
    g_autofree char *command = text_join_command(trial->options.argv);
    g_autofree char *how = trial_describe(trial);
    const char *remedy = "";
    if (trial->flooded)
        remedy = "; start it from a script that prints a checksum instead";
    else if (trial->result.timed_out)
        remedy = "; it must end by itself: have a script start, use and stop a server, or allow "
                 "a run more time";
    return g_strdup_printf("%s %s%s", command, how, remedy);
}
