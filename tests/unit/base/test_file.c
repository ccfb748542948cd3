#include "support/test.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cursor.h"

TEST(uncommitted_file_changes_nothing)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autofree char *path = scratch_path(scratch, "file");
    g_assert_true(file_write(path, "old", 3, 0600, NULL));
    g_assert_true(file_write(path, "abc", 3, 0600, NULL));
    AtomicFile *file = atomic_file_open(path, 0600, NULL);
    g_assert_true(file_write_all(file->fd, "new", 3, path, NULL));
    atomic_file_free(file);

    g_autofree char *hash = file_hash(path, NULL);
    g_assert_cmpstr(hash, ==, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    g_autoptr(GDir) folder = g_dir_open(scratch->path, 0, NULL);
    g_assert_cmpstr(g_dir_read_name(folder), ==, "file");
    g_assert_null(g_dir_read_name(folder));
}

TEST(cursor_stays_failed_after_a_short_read)
{
    Cursor cursor = cursor_over("\x01\x02\xac\x02x", 5);
    cursor.swap = G_BYTE_ORDER == G_LITTLE_ENDIAN;
    g_assert_cmpuint(cursor_u16(&cursor), ==, 0x0102);
    g_assert_cmpuint(cursor_varint(&cursor), ==, 300);
    g_assert_null(cursor_string(&cursor));
    g_assert_cmpuint(cursor_u8(&cursor), ==, 0);
    g_assert_cmpuint(cursor.position, ==, 4);
}

/* No path reaches the bottom of this tree, so only descriptors can have removed it. */
TEST(a_tree_is_removed_by_descriptors_and_no_symlink_is_followed)
{
    enum { NAME_LENGTH = 200, LEVELS = 2 * PATH_MAX / NAME_LENGTH };
    g_autoptr(Scratch) outside = test_scratch();
    g_autofree char *kept = scratch_path(outside, "kept");
    g_assert_true(file_write(kept, "", 0, 0600, NULL));
    g_autoptr(Scratch) tree = test_scratch();
    g_autofree char *name = g_strnfill(NAME_LENGTH, 'd');
    AUTO_FD int folder = open(tree->path, O_RDONLY | O_CLOEXEC);
    for (int level = 0; level < LEVELS; level++) {
        AUTO_FD int parent = folder;
        g_assert_no_errno(mkdirat(parent, name, S_IRWXU));
        g_assert_no_errno(symlinkat(outside->path, parent, "link"));
        folder = openat(parent, name, O_RDONLY | O_CLOEXEC);
        g_assert_no_errno(fchmod(parent, S_IXUSR));
    }
    file_remove_tree(tree->path);
    g_assert_false(g_file_test(tree->path, G_FILE_TEST_EXISTS));
    g_assert_true(g_file_test(kept, G_FILE_TEST_EXISTS));
}
