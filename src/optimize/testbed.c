#include "optimize/testbed.h"

#include <sys/stat.h>

char *member_copy_file(const Member *member, const char *name, const char *from, GError **error)
{
    g_autofree char *path = g_build_filename(member->folder, name, NULL);
    if (!file_copy(from, path, 0600, error))
        return NULL;
    /* Whatever the umask: the folder is what keeps others out. */
    if (chmod(path, 0755) == 0)
        return g_steal_pointer(&path);
    set_error_from_errno(error, "cannot set the mode of %s", path);
    return NULL;
}

static bool add_member(Testbed *testbed, const Target *target, GError **error)
{
    size_t place = testbed->count++;
    Member *member = &testbed->members[place];
    g_autofree char *folder = g_strdup_printf("member-%zu", place);
    member->target = target;
    member->name = g_path_get_basename(target->path);
    if (!(member->folder = runner_make_folder(testbed->runner, folder, false, error)) ||
        !(member->original = member_copy_file(member, "original", target->original, error)) ||
        !(member->elf = elf_file_open(member->original, error)))
        return false;
    testbed->originals.files[place] = member->original;
    return !target->deployed ||
           (member->deployed = member_copy_file(member, "deployed", target->deployed, error));
}

Testbed *testbed_new(const OptimizeOptions *options, const Target *const *targets, size_t count,
                     GError **error)
{
    const char *installed[MOST_MEMBERS + 1] = {0};
    for (size_t place = 0; place < count; place++)
        installed[place] = targets[place]->path;
    RunnerOptions runner = {installed, options->children, options->scratch_parent,
                            options->monitor};
    g_autoptr(Testbed) testbed = g_new0(Testbed, 1);
    testbed->options = options;
    testbed->monitor = options->monitor;
    if (!(testbed->meter = meter_new(&options->meter, error)) ||
        !(testbed->runner = runner_new(&runner, error)))
        return NULL;
    for (size_t place = 0; place < count; place++) {
        if (!add_member(testbed, targets[place], error))
            return NULL;
    }
    return g_steal_pointer(&testbed);
}

void testbed_free(Testbed *testbed)
{
    for (size_t place = 0; place < testbed->count; place++) {
        Member *member = &testbed->members[place];
        g_clear_pointer(&member->elf, elf_file_unref);
        g_free(member->name);
        g_free(member->folder);
        g_free(member->original);
        g_free(member->deployed);
    }
    g_clear_pointer(&testbed->runner, runner_free);
    g_clear_pointer(&testbed->meter, meter_free);
    g_free(testbed);
}

char *testbed_names(const Testbed *testbed, Members members)
{
    GString *names = g_string_new(NULL);
    size_t left = members_count(members);
    FOR_EACH_MEMBER (place, members) {
        if (names->len > 0)
            g_string_append(names, left == 1 ? " and " : ", ");
        g_string_append(names, testbed->members[place].name);
        left--;
    }
    return g_string_free(names, FALSE);
}
