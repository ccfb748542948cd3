#include "optimize/train_instrumented.h"

#include <inttypes.h>

/* At worst; it stretches the time limit. */
enum { INSTRUMENTED_SLOWDOWN = 20 };

static Run *run_instrumented(const Testbed *testbed, size_t place, const char *instrumented,
                             GError **error)
{
    monitor_stage(testbed->monitor, "Running the workload with the instrumented %s",
                  testbed->members[place].name);
    Variant variant = testbed->originals;
    variant.files[place] = instrumented;
    Workload workload = options_workload(testbed->options);
    RunRequest request = {&workload, &variant, workload.time_limit * INSTRUMENTED_SLOWDOWN};
    return run_workload(testbed->runner, &request, error);
}

CodeProfile *train_by_instrumenting(const Testbed *testbed, size_t place, Rewriter *rewriter,
                                    GError **error)
{
    const char *name = testbed->members[place].name;
    monitor_stage(testbed->monitor, "Instrumenting %s", name);
    g_autofree char *folder_name = g_strdup_printf("counts-%zu", place);
    g_autofree char *folder = runner_make_folder(testbed->runner, folder_name, true, error);
    g_autofree char *instrumented = folder ? rewriter_instrument(rewriter, folder, error) : NULL;
    g_autoptr(Run) run =
        instrumented ? run_instrumented(testbed, place, instrumented, error) : NULL;
    g_autoptr(CodeProfile) profile = run ? rewriter_read_counts(rewriter, folder, error) : NULL;
    if (!profile)
        return NULL;
    uint64_t total = code_profile_total(profile->branches);
    if (total > 0) {
        monitor_note(testbed->monitor, "counted %" PRIu64 " branches", total);
        return g_steal_pointer(&profile);
    }
    g_autofree char *how = run_describe(run);
    if (run_server_failure(run) || !child_succeeded(&run->trial->result))
        set_error(error, ERROR_UNSUPPORTED, "with the instrumented copy, %s", how);
    else
        set_error(error, ERROR_UNSUPPORTED, "the instrumented %s counted no branch", name);
    return NULL;
}
