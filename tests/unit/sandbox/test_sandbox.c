#include "sandbox/sandbox.h"
#include "store/store.h"
#include "support/test.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { ECHO, TRY_FILE, TRY_OTHERS, HANG, DIE, REFUSE };
enum { NOBODY = 65534, PATIENCE_SECONDS = 60 };

static GVariant *echo(void *state, const SandboxRequest *request, GError **error G_GNUC_UNUSED)
{
    uint32_t *calls = state;
    char first = 0;
    if (request->file_count > 0 && pread(request->files[request->file_count - 1], &first, 1, 0) < 0)
        first = '?';
    return g_variant_new("(uyu@ay)", ++*calls, first, getuid(), request->arguments);
}

static void note(GString *done, const char *what, int result)
{
    if (result >= 0)
        g_string_append_printf(done, "%s ", what);
}

/* Names what it could do to a file. */
static GVariant *try_file(void *state G_GNUC_UNUSED, const SandboxRequest *request,
                          GError **error G_GNUC_UNUSED)
{
    const char *path = g_variant_get_bytestring(request->arguments);
    g_autofree char *beside = g_strconcat(path, ".new", NULL);
    g_autoptr(GString) done = g_string_new(NULL);
    note(done, "read", open(path, O_RDONLY));
    note(done, "write", open(path, O_WRONLY));
    note(done, "update", open(path, O_RDWR));
    note(done, "empty", open(path, O_RDONLY | O_TRUNC));
    note(done, "truncate", truncate(path, 0));
    note(done, "create", open(beside, O_RDONLY | O_CREAT, 0600));
    note(done, "chmod", chmod(path, 0777));
    note(done, "link", link(path, beside));
    note(done, "rename", rename(path, beside));
    note(done, "remove", unlink(path));
    return g_variant_new_string(done->str);
}

static GVariant *try_others(void *state G_GNUC_UNUSED, const SandboxRequest *request,
                            GError **error G_GNUC_UNUSED)
{
    g_autoptr(GString) done = g_string_new(NULL);
    note(done, "socket", socket(AF_UNIX, SOCK_STREAM, 0));
    note(done, "signal", kill(getpid(), 0));
    note(done, "inherit", fcntl(g_variant_get_int32(request->arguments), F_GETFD));
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    note(done, "fork", child);
    note(done, "exec", execl("/bin/true", "true", NULL));
    return g_variant_new_string(done->str);
}

static GVariant *hang(void *state G_GNUC_UNUSED, const SandboxRequest *request G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED)
{
    char byte;
    return g_variant_new_boolean(read(STDIN_FILENO, &byte, 1) == 1);
}

static GVariant *die(void *state G_GNUC_UNUSED, const SandboxRequest *request G_GNUC_UNUSED,
                     GError **error G_GNUC_UNUSED)
{
    _exit(1);
}

static GVariant *refuse(void *state G_GNUC_UNUSED, const SandboxRequest *request G_GNUC_UNUSED,
                        GError **error)
{
    set_error(error, ERROR_NO_SPACE, "not today");
    return NULL;
}

static const SandboxOperation operations[] = {
    [ECHO] = {"ay", "(uyuay)", echo},
    [TRY_FILE] = {"ay", "s", try_file},
    [TRY_OTHERS] = {"i", "s", try_others},
    [HANG] = {"()", "b", hang},
    [DIE] = {"()", "b", die},
    [REFUSE] = {"()", "b", refuse},
};
static const SandboxService service = {"tests", operations, G_N_ELEMENTS(operations),
                                       sizeof(uint32_t)};
REGISTER_SANDBOX_SERVICE(service);

static GVariant *call(Sandbox *sandbox, size_t operation, const SandboxRequest *request)
{
    g_autoptr(GError) error = NULL;
    GVariant *reply = sandbox_call(sandbox, operation, request, &error);
    g_assert_no_error(error);
    return reply;
}

static uint32_t number_in_echo(Sandbox *sandbox, size_t index)
{
    g_autoptr(GVariant) reply =
        call(sandbox, ECHO, &(SandboxRequest){g_variant_new_bytestring("")});
    uint32_t number;
    g_variant_get_child(reply, index, "u", &number);
    return number;
}

static void assert_can_only(Sandbox *sandbox, const char *path, const char *expected)
{
    g_autofree char *before = file_hash(path, NULL);
    g_assert_nonnull(before);
    g_autoptr(GVariant) done =
        call(sandbox, TRY_FILE, &(SandboxRequest){g_variant_new_bytestring(path)});
    g_assert_cmpstr(g_variant_get_string(done, NULL), ==, expected);
    g_autofree char *after = file_hash(path, NULL);
    g_assert_cmpstr(after, ==, before);
}

static char *write_file(const Scratch *scratch, const char *name, mode_t mode)
{
    char *path = scratch_path(scratch, name);
    g_assert_true(file_write(path, "code", 4, mode, NULL));
    g_assert_no_errno(chmod(path, mode));
    return path;
}

TEST(large_requests_and_files_arrive_and_the_state_lasts)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autofree char *path = write_file(scratch, "private", 0600);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    int files[SANDBOX_MAX_FILES];
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        files[i] = fd;
    g_autofree char *text = g_strnfill(5 << 20, 'x');
    g_autoptr(Sandbox) sandbox = sandbox_new(&service, PATIENCE_SECONDS);
    for (uint32_t round = 1; round <= 8; round++) {
        const SandboxRequest request = {g_variant_new_bytestring(text), files, G_N_ELEMENTS(files)};
        g_autoptr(GVariant) reply = call(sandbox, ECHO, &request);
        uint32_t calls;
        char first;
        const char *echoed;
        g_variant_get(reply, "(uyu^&ay)", &calls, &first, NULL, &echoed);
        g_assert_cmpuint(calls, ==, round);
        g_assert_cmpint(first, ==, 'c');
        g_assert_true(g_str_equal(echoed, text));
    }
}

TEST(it_changes_no_file_even_one_that_anybody_may)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_assert_no_errno(chmod(scratch->path, 0777));
    g_autofree char *path = write_file(scratch, "open", 0666);
    g_autoptr(Sandbox) sandbox = sandbox_new(&service, PATIENCE_SECONDS);
    assert_can_only(sandbox, path, "read ");
}

TEST(under_root_it_reaches_neither_candidates_nor_the_store)
{
    if (geteuid() != 0) {
        g_test_skip("needs root");
        return;
    }
    g_autoptr(Sandbox) sandbox = sandbox_new(&service, PATIENCE_SECONDS);
    g_assert_null(getpwuid(number_in_echo(sandbox, 2)));

    /* As BOLT leaves one: in a private folder that belongs to the daemon's `user`. */
    g_autoptr(Scratch) work = test_scratch();
    g_autofree char *candidate = write_file(work, "candidate", 0755);
    g_assert_no_errno(chown(candidate, NOBODY, NOBODY));
    g_assert_no_errno(chown(work->path, NOBODY, NOBODY));
    assert_can_only(sandbox, candidate, "");

    g_autoptr(Scratch) home = test_scratch();
    g_assert_no_errno(chmod(home->path, 0755));
    g_autofree char *location = scratch_path(home, "store");
    g_autoptr(Store) store = store_open(location, NULL);
    g_assert_nonnull(store);
    g_autoptr(GDir) listing = g_dir_open(location, 0, NULL);
    size_t tried = 0;
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(location, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            assert_can_only(sandbox, path, "");
            tried++;
        }
    }
    g_assert_cmpuint(tried, >, 0);
}

TEST(it_has_no_socket_process_or_descriptor_but_its_own)
{
    AUTO_FD int inheritable = fcntl(STDERR_FILENO, F_DUPFD, 100);
    g_autoptr(Sandbox) sandbox = sandbox_new(&service, PATIENCE_SECONDS);
    g_autoptr(GVariant) done =
        call(sandbox, TRY_OTHERS, &(SandboxRequest){g_variant_new_int32(inheritable)});
    g_assert_cmpstr(g_variant_get_string(done, NULL), ==, "");
}

static void assert_fails(Sandbox *sandbox, size_t operation, ErrorCode code, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(sandbox_call(sandbox, operation, &(SandboxRequest){g_variant_new("()")}, &error));
    assert_failure(error, code, words);
}

TEST(one_that_dies_is_replaced_and_one_that_refuses_is_kept)
{
    g_autoptr(Sandbox) sandbox = sandbox_new(&service, PATIENCE_SECONDS);
    g_assert_cmpuint(number_in_echo(sandbox, 0), ==, 1);
    assert_fails(sandbox, REFUSE, ERROR_CORRUPT, "not today");
    g_assert_cmpuint(number_in_echo(sandbox, 0), ==, 2);
    assert_fails(sandbox, DIE, ERROR_FAILED, "died");
    g_assert_cmpuint(number_in_echo(sandbox, 0), ==, 1);
}

TEST(one_that_hangs_is_ended)
{
    g_autoptr(Sandbox) sandbox = sandbox_new(&service, 0.1);
    assert_fails(sandbox, HANG, ERROR_FAILED, "ran out of time");
}
