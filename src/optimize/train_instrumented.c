#include "optimize/train_instrumented.h"

#include "formats/bolt/bolt_input.h"
#include "trial/open_watch.h"

#include <inttypes.h>

/*
 * BOLT's runtime writes its counts when a process calls exit, in one of two ways.
 * With shared counters, a forked child that leaves by _exit or a signal counts too, but the
 * processes overwrite each other's file. With a file each, such a child is lost.
 */
typedef enum { COUNTERS_SHARED, COUNTERS_PER_PROCESS } Counters;

/* At worst; it stretches the time limit. */
enum { INSTRUMENTED_SLOWDOWN = 20 };

static bool may_fork(const ElfFile *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section_of_type(file, SHT_SYMTAB, &header);
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(elf_file_handle(file), header.sh_link, symbol.st_name);
        if (name && (g_str_equal(name, "fork") || g_str_has_prefix(name, "fork@")))
            return true;
    }
    return false;
}

static bool add_counts(const char *folder, FdataSum *sum, GError **error)
{
    g_autoptr(GDir) files = g_dir_open(folder, 0, error);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GBytes) counts = file_map(path, error);
        if (!counts)
            return false;
        fdata_sum_add(sum, counts);
    }
    return files != NULL;
}

typedef struct {
    const Testbed *testbed;
    size_t place;
    Rewriter *rewriter;
} Counting;

/* `writers` is how many times a process wrote its counts. */
static bool count_branches(const Counting *counting, Counters counters, FdataSum *sum,
                           size_t *writers, GError **error)
{
    const Testbed *testbed = counting->testbed;
    bool per_process = counters == COUNTERS_PER_PROCESS;
    g_autofree char *name = g_strdup_printf("counts-%zu-%d", counting->place, counters);
    g_autofree char *folder = runner_make_folder(testbed->runner, name, true, error);
    g_autofree char *instrumented =
        folder ? rewriter_instrument(counting->rewriter, folder, per_process, error) : NULL;
    AUTO_FD int watch = instrumented ? open_watch_start(folder, error) : -1;
    if (watch < 0)
        return false;

    monitor_stage(testbed->monitor, "Running the workload with the instrumented %s",
                  testbed->members[counting->place].name);
    Variant variant = testbed->originals;
    variant.files[counting->place] = instrumented;
    Workload workload = options_workload(testbed->options);
    RunRequest request = {&workload, &variant, workload.time_limit * INSTRUMENTED_SLOWDOWN};
    g_autoptr(Run) run = run_workload(testbed->runner, &request, error);
    if (!run)
        return false;
    *writers = open_watch_take(watch);
    if (*writers == 0 && (run_server_failure(run) || !child_succeeded(&run->trial->result))) {
        g_autofree char *how = run_describe(run);
        return fail(error, ERROR_UNSUPPORTED, "with the instrumented copy, %s", how);
    }
    return add_counts(folder, sum, error);
}

bool train_by_instrumenting(const Testbed *testbed, size_t place, Rewriter *rewriter,
                            TrainingFile *file, GError **error)
{
    const Member *member = &testbed->members[place];
    const Counting counting = {testbed, place, rewriter};
    monitor_stage(testbed->monitor, "Instrumenting %s", member->name);

    g_auto(FdataSum) shared = {0};
    g_auto(FdataSum) separate = {0};
    size_t writers = 0;
    bool forks = may_fork(member->elf);
    if (forks && !count_branches(&counting, COUNTERS_SHARED, &shared, &writers, error))
        return false;
    if ((!forks || writers > 1) &&
        !count_branches(&counting, COUNTERS_PER_PROCESS, &separate, &writers, error))
        return false;

    const FdataSum *richer = shared.total > separate.total ? &shared : &separate;
    if (richer->total == 0)
        return fail(error, ERROR_UNSUPPORTED,
                    "the instrumented %s wrote no counts; it must end by exit, not by _exit "
                    "or a signal",
                    member->name);
    monitor_note(testbed->monitor, "counted %" PRIu64 " branches", richer->total);
    *file = (TrainingFile){TRAINING_BRANCH_COUNTS, fdata_sum_encode(richer)};
    return true;
}
