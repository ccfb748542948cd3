#include "optimize/hooks.h"
#include "support/test.h"

static Hooks *load(const Scratch *scratch, const char *text, GError **error)
{
    const char *scripts[] = {"a.sh", "b.sh", "with space.sh"};
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        g_autofree char *script = scratch_path(scratch, scripts[i]);
        g_assert_true(file_write(script, "", 0, 0700, NULL));
    }
    g_autofree char *path = scratch_path(scratch, "hooks");
    g_assert_true(file_write(path, text, strlen(text), 0600, NULL));
    return hooks_load(path, error);
}

static void assert_script(const Hooks *hooks, const char *binary, const char *expected)
{
    const Hook *hook = hooks_match(hooks, binary);
    g_autofree char *name = hook ? g_path_get_basename(hook->script) : NULL;
    g_assert_cmpstr(name, ==, expected);
}

TEST(the_first_match_at_the_start_wins)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autoptr(Hooks) hooks = load(scratch, "/opt/db\\.d/|/srv/ a.sh\n/opt/ b.sh\n", NULL);
    assert_script(hooks, "/opt/db.d/server", "a.sh");
    assert_script(hooks, "/opt/dbxd/\xff", "b.sh");
    assert_script(hooks, "/srv/x", "a.sh");
    assert_script(hooks, "/home/srv/opt/x", NULL);
}

TEST(every_way_to_save_a_file_reads_alike)
{
    const char *texts[] = {
        "\xef\xbb\xbf\"/my app/\\w+$\" \"with space.sh\"\r\n",
        "# comment\r\r  '/my app/\\w+$'\t\t'with space.sh'  # why\r",
        "\n\n/my\\ app/\\w+$\xc2\xa0with\\ space.sh",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(Scratch) scratch = test_scratch();
        g_autoptr(Hooks) hooks = load(scratch, texts[i], NULL);
        assert_script(hooks, "/my app/server", "with space.sh");
        assert_script(hooks, "/my app/server.old", NULL);
    }
}

TEST(a_bad_line_is_named_by_its_number)
{
    const char *cases[][2] = {
        {"/opt/", "line 3: expected a regular expression"},
        {"/opt/( a.sh", "line 3: '/opt/(' is not a regular expression"},
        {"/opt/ with space.sh", "line 3: unexpected 'space.sh'"},
        {"/opt/ \"a.sh", "line 3: a quote must be closed"},
        {"“/opt/” a.sh", "line 3: it has typographic quotes"},
        {"/opt/ .", "is not a script"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Scratch) scratch = test_scratch();
        g_autofree char *text = g_strconcat("# first\r\n\r\n", cases[i][0], NULL);
        g_autoptr(GError) error = NULL;
        g_assert_null(load(scratch, text, &error));
        assert_failure(error, ERROR_CORRUPT, cases[i][1]);
    }
}
