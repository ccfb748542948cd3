#include "sandbox/service.h"
#include "support/test.h"

REGISTRY_DECLARE(test_cases);

void assert_failure(const GError *error, ErrorCode code, const char *words)
{
    if (!error || !error_is(error, code) || !strstr(error->message, words))
        g_error("expected error %d with \"%s\", got %d: %s", code, words, error ? error->code : -1,
                error ? error->message : "no error");
}

Scratch *test_scratch(void)
{
    g_autoptr(GError) error = NULL;
    Scratch *scratch = scratch_new(NULL, &error);
    g_assert_no_error(error);
    return scratch;
}

char *test_source_path(const char *relative)
{
    return g_build_filename(SOURCE_DIRECTORY, relative, NULL);
}

char *test_shared_path(const char *relative)
{
    g_autofree char *path = g_build_filename(SOURCE_DIRECTORY, "../shared/data", relative, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&path);
    g_test_skip_printf("the public file ../shared/data/%s is not here", relative);
    return NULL;
}

static void add_test(const TestCase *test)
{
    const char *suite = g_strrstr(test->file, "tests/unit/") + strlen("tests/unit");
    int length = (int)(strlen(suite) - strlen(".c"));
    g_autofree char *path = g_strdup_printf("%.*s/%s", length, suite, test->name);
    g_test_add_func(path, test->run);
}

int main(int argc, char **argv)
{
    if (sandbox_is_this_process(argv))
        return sandbox_main(argv);
    g_autofree char **arguments = g_new0(char *, argc + 2);
    arguments[0] = argv[0];
    arguments[1] = "--seed=R02S00000000000000000000000000000001";
    memcpy(arguments + 2, argv + 1, (size_t)(argc - 1) * sizeof *argv);
    int count = argc + 1;
    g_test_init(&count, &arguments, NULL);
    REGISTRY_FOREACH (test_cases, entry)
        add_test(*entry);
    return g_test_run();
}
