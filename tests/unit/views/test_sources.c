#include "support/test.h"
#include "views/sources.h"

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

static char *put(const Scratch *scratch, const char *name, const char *text)
{
    char *path = scratch_path(scratch, name);
    g_autofree char *directory = g_path_get_dirname(path);
    g_mkdir_with_parents(directory, 0700);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

TEST(a_substitution_replaces_whole_directories)
{
    SourceOptions options = {.substitutions = LIST("/old/=/new", "/a:/b,/c:/d", "/e,f=/g")};
    static const char *const cases[][2] = {
        {"/old/x.c", "/new/x.c"},
        {"/older/x.c", "/older/x.c"},
        {"/c/x.c", "/d/x.c"},
        {"/e,f/x.c", "/g/x.c"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *moved = source_substitute(&options, cases[i][0]);
        g_assert_cmpstr(moved, ==, cases[i][1]);
    }
}

TEST(the_longest_tail_is_found_whatever_its_line_ends)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_free(put(scratch, "util.c", "wrong"));
    g_free(put(scratch, "net/util.c", "\xef\xbb\xbfone\r\ntwo\rthree\n\nfive"));
    SourceOptions options = {.directories = LIST(scratch->path)};
    g_auto(GStrv) lines = source_read_lines(&options, "/gone/net/util.c", NULL, NULL);
    g_assert_cmpstrv(lines, LIST("one", "two", "three", "", "five"));
}

TEST(nothing_leads_outside_the_roots)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autofree char *inside = put(scratch, "root/a.c", "inside");
    g_autofree char *outside = put(scratch, "root2/secret", "outside");
    g_autofree char *hidden = put(scratch, "root/.ssh/key", "hidden");
    g_autofree char *root = scratch_path(scratch, "root");
    g_autofree char *link = scratch_path(scratch, "root/link.c");
    g_autofree char *climbing = scratch_path(scratch, "root/../root2/secret");
    g_assert_cmpint(symlink(outside, link), ==, 0);

    SourceOptions options = {.directories = LIST(root), .is_confined = true, .roots = LIST(root)};
    g_autofree char *text = source_read(&options, inside, NULL, NULL);
    g_assert_cmpstr(text, ==, "inside");
    const char *refused[] = {outside, hidden, link, climbing, "../root2/secret"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(source_read(&options, refused[i], NULL, &error));
        assert_failure(error, ERROR_DENIED, "--source-root");
    }
}
