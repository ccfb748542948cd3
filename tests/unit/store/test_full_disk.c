/* Tidying a store on a small file system of the test's own, with not one block free. */
#include "fixture.h"

#include "base/file.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

enum { WINDOWS_PER_HOUR = 60, HOURS = 12, WINDOWS = WINDOWS_PER_HOUR * HOURS };

#define NOW (EPOCH + HOURS * NS_PER_HOUR + NS_PER_MINUTE)

static bool mount_small_disk(const char *folder)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", folder, "tmpfs", 0, "size=48m,mode=700") == 0;
}

static void fill_disk(const char *folder)
{
    static const char block[4096] = {1};
    g_autofree char *path = g_build_filename(folder, "filler", NULL);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    while (write(fd, block, sizeof block) > 0)
        continue;
    g_assert_cmpint(errno, ==, ENOSPC);
}

static uint64_t free_bytes(const char *folder)
{
    struct statvfs disk;
    g_assert_no_errno(statvfs(folder, &disk));
    return disk.f_bavail * disk.f_bsize;
}

/* Random names, which do not compress. The last hour is left for the tidying to roll up. */
static void make_history(const char *location)
{
    g_autoptr(Store) store = OK(store_open(location, &error));
    for (int i = 0; i < WINDOWS; i++) {
        char name[3000] = {0};
        for (size_t at = 0; at + 1 < sizeof name; at++)
            name[at] = (char)g_test_rand_int_range('A', 'z');
        add_window(store, "h", EPOCH + i * NS_PER_MINUTE, name, 1);
    }
    OK(store_upkeep(store, &(Retention){0}, NOW - NS_PER_HOUR, NULL, &error));
}

static void check_tidy(Retention retention, uint64_t windows_removed, uint64_t samples_left)
{
    g_autoptr(Scratch) scratch = OK(scratch_new(NULL, &error));
    if (!mount_small_disk(scratch->path)) {
        g_test_skip("cannot mount a small disk here");
        return;
    }
    g_autofree char *location = scratch_path(scratch, "store");
    make_history(location);
    fill_disk(scratch->path);

    Store *store = OK(store_open_to_tidy(location, &error));
    Removed removed;
    OK(store_tidy(store, &retention, NOW, &removed, NULL, &error));
    g_assert_cmpuint(removed.windows, ==, windows_removed);
    g_assert_cmpuint(count_history(store, &(HistoryQuery){0}), ==, samples_left);
    store_free(store);
    g_assert_cmpuint(free_bytes(scratch->path), >, 1 << 20);
    g_assert_no_errno(umount(scratch->path));
}

TEST(history_expires_on_a_full_disk)
{
    check_tidy((Retention){.max_age_seconds = 2 * 3600 + 60}, 10 * WINDOWS_PER_HOUR,
               2 * WINDOWS_PER_HOUR);
}

TEST(windows_give_way_to_their_hours_on_a_full_disk)
{
    check_tidy((Retention){.window_seconds = 1}, WINDOWS, WINDOWS);
}

TEST(a_size_limit_holds_on_a_full_disk)
{
    check_tidy((Retention){.max_bytes = 1}, WINDOWS, 0);
}
