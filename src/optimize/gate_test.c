#include "optimize/gate_test.h"

#include "base/text.h"

enum { DEFAULT_TEST_TIME_LIMIT = 10 * 60, KEPT_TEST_OUTPUT = 64 << 10 };

typedef struct {
    const Testbed *testbed;
    size_t place;
    GStrv argv;
    const StandIn *stand_in; /* has the candidate */
    char *build_id; /* by which a copy that the test makes is known; NULL if the original has it too
                     */
} Test;

static void test_clear(Test *test)
{
    g_strfreev(test->argv);
    g_free(test->build_id);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Test, test_clear)

typedef struct {
    char *failure; /* or NULL */
    char *output;
    bool ran_candidate;
    bool ran_installed;
} TestRun;

static void test_run_clear(TestRun *run)
{
    g_clear_pointer(&run->failure, g_free);
    g_clear_pointer(&run->output, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TestRun, test_run_clear)

GStrv member_test(const Testbed *testbed, size_t place)
{
    const OptimizeOptions *options = testbed->options;
    const char *path = testbed->members[place].target->path;
    const Hook *hook = options->hooks ? hooks_match(options->hooks, path) : NULL;
    return g_strdupv(hook ? (char *[]){hook->script, NULL} : (GStrv)options->test);
}

static void note_what_ran(const Test *test, GHashTable *code, bool is_in_place, TestRun *run)
{
    const char *installed = test->testbed->members[test->place].target->path;
    bool ran_path = g_hash_table_contains(code, installed);
    run->ran_installed = ran_path && !is_in_place;
    run->ran_candidate = g_hash_table_contains(code, stand_in_path(test->stand_in, test->place)) ||
                         (test->build_id && g_hash_table_contains(code, test->build_id)) ||
                         (ran_path && is_in_place && stand_in_uses_namespace(test->stand_in));
}

/* With `is_in_place`, the test meets the candidate at the installed path too. */
static bool run_test(const Test *test, bool is_in_place, TestRun *run, GError **error)
{
    const Testbed *testbed = test->testbed;
    double limit = testbed->options->test_time_limit;
    TrialCommand command =
        runner_command(testbed->runner, test->argv, limit ? limit : DEFAULT_TEST_TIME_LIMIT);
    g_autoptr(CodeWatch) watch = code_watch_new(testbed->runner->folder, error);
    command.code_watch = watch;
    command.stand_in = is_in_place ? test->stand_in : NULL;
    g_autoptr(Trial) trial = watch ? trial_run(&command, testbed->monitor, error) : NULL;
    if (!trial)
        return false;

    note_what_ran(test, code_watch_finish(watch), is_in_place, run);
    run->failure = child_succeeded(&trial->result) ? NULL : trial_describe(trial);
    g_autofree char *output = output_tail(trial->output, KEPT_TEST_OUTPUT);
    g_autofree char *errors = output_tail(trial->errors, KEPT_TEST_OUTPUT);
    run->output = g_strconcat(output, errors, NULL);
    g_autofree char *shown = g_strchomp(g_strdup(run->output));
    if (*shown)
        monitor_note(testbed->monitor, "%s", shown);
    return true;
}

static bool has_identity(const char *path, const char *identity)
{
    g_autoptr(ElfFile) file = path ? elf_file_open(path, NULL) : NULL;
    return file && elf_file_has_identity(file, identity);
}

static bool prepare(Test *test, char *const *words, const char *candidate, GError **error)
{
    const Testbed *testbed = test->testbed;
    Variant variant = testbed->originals;
    variant.files[test->place] = candidate;
    const StandIn *original = runner_load(testbed->runner, FIRST_SLOT, &testbed->originals, error);
    test->stand_in = original ? runner_load(testbed->runner, SECOND_SLOT, &variant, error) : NULL;
    g_autoptr(ElfFile) file = test->stand_in ? elf_file_open(candidate, error) : NULL;
    if (!file)
        return false;
    const Member *member = &testbed->members[test->place];
    const char *identity = elf_file_identity(file);
    if (!has_identity(member->original, identity) && !has_identity(member->deployed, identity))
        test->build_id = g_strdup(identity);

    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_addv(argv, (const char **)words);
    g_strv_builder_add_many(argv, stand_in_path(original, test->place),
                            stand_in_path(test->stand_in, test->place), NULL);
    test->argv = g_strv_builder_end(argv);
    return true;
}

bool gate_test(const Testbed *testbed, size_t place, char *const *words, const char *candidate,
               TestResult *outcome, GError **error)
{
    const char *name = testbed->members[place].name;
    g_autofree char *command = text_join_command(words);
    monitor_stage(testbed->monitor, "Testing the candidate for %s with %s", name, command);
    g_auto(Test) test = {testbed, place};
    g_auto(TestRun) run = {0};
    if (!prepare(&test, words, candidate, error) || !run_test(&test, false, &run, error))
        return false;
    if (!run.failure && run.ran_installed) {
        monitor_note(testbed->monitor,
                     "the test ran the installed %s; running it again, with the candidate in its "
                     "place",
                     name);
        test_run_clear(&run);
        if (!run_test(&test, true, &run, error))
            return false;
    }
    outcome->output = g_steal_pointer(&run.output);
    if (run.failure) {
        outcome->result = gate_result(GATE_FAILED, "the candidate is wrong: the test %s %s",
                                      words[0], run.failure);
    } else if (run.ran_candidate) {
        outcome->result = gate_result(GATE_PASSED, "passed %s", command);
    } else {
        outcome->result =
            gate_result(GATE_NOT_RUN, "%s never ran the candidate, so it proves nothing", command);
        monitor_warn(testbed->monitor, "%s; the candidate is its last argument",
                     outcome->result.evidence);
    }
    return true;
}
