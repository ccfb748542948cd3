#include "fixture.h"

#include "profile/recorded_time.h"
#include "store/attempts.h"
#include "store/binary_status.h"
#include "store/copy.h"
#include "store/deployment_log.h"
#include "store/experiments.h"

#include <signal.h>
#include <sys/wait.h>

static const HistoryQuery everything = {0};

static void tidy(Store *store, Retention retention, int64_t now_ns)
{
    OK(store_upkeep(store, &retention, now_ns, NULL, &error));
}

static uint64_t count_between(Store *store, int64_t since, int64_t until)
{
    return count_history(store, &(HistoryQuery){EPOCH + since, EPOCH + until});
}

enum { RANDOM_WINDOWS = 40 };

typedef struct {
    int64_t start_ns;
    const char *host;
    uint64_t count;
} Known;

/* Close to the edges of days, hours and minutes, where a mistake would be. */
static int64_t random_time(void)
{
    return EPOCH + g_test_rand_int_range(0, 3) * NS_PER_DAY +
           g_test_rand_int_range(-1, 2) * NS_PER_HOUR +
           g_test_rand_int_range(-1, 2) * NS_PER_MINUTE +
           g_test_rand_int_range(-2, 3) * NS_PER_SECOND;
}

static void check_random_range(Store *store, const Known *known, size_t count, int64_t oldest)
{
    int64_t one = random_time();
    int64_t other = random_time();
    HistoryQuery query = {MIN(one, other), MAX(one, other), g_test_rand_bit() ? "a" : NULL};
    uint64_t expected = 0;
    for (size_t i = 0; i < count; i++) {
        if (known[i].start_ns >= MAX(query.since_ns, oldest) &&
            known[i].start_ns < query.until_ns &&
            (!query.host || g_str_equal(query.host, known[i].host)))
            expected += known[i].count;
    }
    g_assert_cmpuint(count_history(store, &query), ==, expected);
}

TEST(any_range_is_exact_with_late_windows_roll_ups_and_expiry)
{
    g_auto(Fixture) f = fixture_new();
    Known known[RANDOM_WINDOWS];
    for (size_t i = 0; i < RANDOM_WINDOWS; i++) {
        /* A bit of its own for each, so that no two errors can cancel. */
        known[i] = (Known){random_time() + (int64_t)i, i % 2 ? "a" : "b", UINT64_C(1) << i};
        add_window(f.store, known[i].host, known[i].start_ns, i % 3 ? "f" : "g", known[i].count);
        if (i % 8 == 7)
            tidy(f.store, (Retention){0}, random_time() + NS_PER_HOUR);
        if (i % 2)
            check_random_range(f.store, known, i + 1, 0);
    }
    const int64_t now = EPOCH + 4 * NS_PER_DAY;
    tidy(f.store, (Retention){0}, now);
    g_assert_cmpuint(count_profiles(f.store, PROFILE_DAY), >, 0);
    const int64_t cuts[] = {EPOCH + NS_PER_SECOND,
                            EPOCH + NS_PER_DAY + NS_PER_MINUTE + NS_PER_SECOND};
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++) {
        tidy(f.store, (Retention){.max_age_seconds = (double)(now - cuts[i]) / NS_PER_SECOND}, now);
        for (int round = 0; round < 8; round++)
            check_random_range(f.store, known, RANDOM_WINDOWS, cuts[i]);
    }
}

TEST(windows_of_one_instant_are_read_once_across_pages)
{
    enum { HOSTS = 300 };
    g_auto(Fixture) f = fixture_new();
    g_autoptr(Transaction) batch = OK(db_begin_write(f.store->db, NULL, &error));
    for (int i = 0; i < HOSTS; i++) {
        g_autofree char *host = g_strdup_printf("host%d", i);
        add_window(f.store, host, EPOCH + i / (HOSTS - 10), "f", 1);
    }
    OK(transaction_commit(batch, &error));
    g_assert_cmpuint(count_history(f.store, &everything), ==, HOSTS);
}

TEST(a_window_counts_once_even_after_it_was_rolled_up)
{
    g_auto(Fixture) f = fixture_new();
    add_window(f.store, "h", EPOCH, "f", 5);
    add_window(f.store, "h", EPOCH, "f", 5);
    tidy(f.store, (Retention){.window_seconds = 1}, EPOCH + NS_PER_DAY);
    g_assert_cmpuint(count_profiles(f.store, PROFILE_WINDOW), ==, 0);
    add_window(f.store, "h", EPOCH, "f", 5);
    g_assert_cmpuint(count_history(f.store, &everything), ==, 5);
}

TEST(without_its_windows_a_range_moves_to_whole_hours)
{
    g_auto(Fixture) f = fixture_new();
    for (int64_t hour = 0; hour < 3; hour++)
        add_window(f.store, "h", EPOCH + hour * NS_PER_HOUR + 5 * NS_PER_MINUTE, "f", 1 << hour);
    tidy(f.store, (Retention){.window_seconds = 1}, EPOCH + 2 * NS_PER_DAY);
    const int64_t middle = 80 * NS_PER_MINUTE;
    g_assert_cmpuint(count_between(f.store, 0, middle), ==, 1);
    g_assert_cmpuint(count_between(f.store, middle, NS_PER_DAY), ==, 6);
    g_assert_cmpuint(count_between(f.store, middle, middle + NS_PER_MINUTE), ==, 2);
}

TEST(size_takes_windows_then_the_oldest_hours_and_never_a_recording)
{
    g_auto(Fixture) f = fixture_new();
    g_autoptr(Profile) recording = simple_window(EPOCH - NS_PER_DAY, "aa", "f", 1000);
    OK(store_add_profile(f.store, recording, &(ProfileOrigin){PROFILE_RECORDING}, NULL, &error));
    for (int64_t i = 0; i < 24; i++)
        add_window(f.store, "h", EPOCH + i / 8 * NS_PER_HOUR + i, "f", 1);
    const int64_t now = EPOCH + 4 * NS_PER_HOUR;
    tidy(f.store, (Retention){0}, now);
    uint64_t hours = OK(
        db_query_int(f.store->db, "SELECT CAST(SUM(size) AS BIGINT) FROM profiles WHERE kind = 5",
                     NULL, &error));
    tidy(f.store, (Retention){.max_bytes = hours}, now);
    g_assert_cmpuint(count_profiles(f.store, PROFILE_WINDOW), ==, 0);
    g_assert_cmpuint(count_history(f.store, &everything), ==, 1024);
    tidy(f.store, (Retention){.max_bytes = hours - 1}, now);
    g_assert_cmpuint(count_between(f.store, 0, NS_PER_HOUR), ==, 0);
    g_assert_cmpuint(count_history(f.store, &everything), ==, 1016);
    tidy(f.store, (Retention){.max_bytes = 1, .max_age_seconds = 1}, now + 3 * NS_PER_DAY);
    g_assert_cmpuint(count_history(f.store, &everything), ==, 1000);
    g_assert_cmpint(
        OK(db_query_int(f.store->db, "SELECT COUNT(*) FROM profile_contents", NULL, &error)), ==,
        1);
    if (store_is_fleet(f.store))
        g_assert_cmpint(
            OK(db_query_int(f.store->db, "SELECT COUNT(*) FROM pg_partition_tree('receipts')", NULL,
                            &error)),
            ==, 1);
}

TEST(a_clock_that_jumps_ahead_expires_nothing_until_it_has_stayed_there)
{
    g_auto(Fixture) f = fixture_new();
    Retention retention = RETENTION_DEFAULT;
    retention.doubts_clock = true;
    add_window(f.store, "h", EPOCH, "f", 1);
    const int64_t wrong = EPOCH + 1000 * NS_PER_DAY;
    const int64_t times[] = {
        EPOCH, wrong, wrong + NS_PER_MINUTE, EPOCH + NS_PER_HOUR, wrong, wrong + NS_PER_HOUR};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        tidy(f.store, retention, times[i]);
        g_assert_cmpuint(count_history(f.store, &everything), ==, 1);
    }
    tidy(f.store, retention, wrong + NS_PER_HOUR + NS_PER_MINUTE);
    g_assert_cmpuint(count_history(f.store, &everything), ==, 0);
}

TEST(one_build_merges_across_hosts_and_paths_and_never_with_another)
{
    g_auto(Fixture) f = fixture_new();
    const char *const builds[] = {"aa", "bb", "aa"};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        g_autoptr(Profile) window = simple_window(EPOCH + (int64_t)i, builds[i], "f", 1 << i);
        if (i == 2)
            g_array_index(window->modules, Module, 0).path = profile_intern(window, "/opt/app");
        OK(store_add_profile(f.store, window,
                             &(ProfileOrigin){PROFILE_WINDOW, .host = i ? "a" : "b"}, NULL,
                             &error));
    }
    for (int round = 0; round < 2; round++) {
        g_autoptr(Profile) build = OK(history_load_build(f.store, &everything, "aa", NULL, &error));
        g_assert_cmpuint(build->modules->len, ==, 1);
        g_assert_cmpuint(build->branches.edges->len, ==, 1);
        g_assert_cmpuint(g_array_index(build->branches.edges, Edge, 0).count, ==, 5);
        g_assert_cmpuint(profile_sample(build, 0)->count, ==, 5);
        g_autoptr(GPtrArray) binaries = OK(history_binaries(f.store, &everything, &error));
        g_assert_cmpuint(binaries->len, ==, 3);
        const BinaryTotal *second = binaries->pdata[1];
        g_assert_true(g_str_equal(second->build_id, "bb") && second->branches == 2);
        tidy(f.store, (Retention){.window_seconds = 1}, EPOCH + 2 * NS_PER_DAY);
    }
}

TEST(one_kernel_address_keeps_the_name_that_it_had_in_each_boot)
{
    g_auto(Fixture) f = fixture_new();
    for (int64_t boot = 0; boot < 2; boot++) {
        g_autoptr(Profile) window = simple_window(EPOCH + boot, "kk", "f", 1);
        g_array_index(window->modules, Module, 0).kind = MODULE_KERNEL;
        profile_set_frames(window, 0, &(Frame){.function = boot ? "read" : "write"}, 1);
        OK(store_add_profile(f.store, window, &(ProfileOrigin){PROFILE_WINDOW}, NULL, &error));
    }
    g_autoptr(Profile) profile = OK(history_load(f.store, &everything, false, NULL, &error));
    g_assert_cmpuint(profile->samples->len, ==, 2);
}

TEST(code_is_kept_once_and_goes_with_its_last_profile)
{
    g_auto(Fixture) f = fixture_new();
    g_autoptr(GBytes) bytes = g_bytes_new_static("\x90\0\xc3", 3);
    g_autoptr(GArray) source = g_array_new(FALSE, FALSE, sizeof(SourceLine));
    g_array_append_vals(source, &(SourceLine){16, "app.c", 9}, 1);
    for (int64_t i = 0; i < 2; i++) {
        g_autoptr(Profile) window = simple_window(EPOCH + i, "aa", "f", 1);
        profile_add_code(window, &(FunctionCode){0, "f", 16, 0x400010, 62, bytes, NULL, source});
        OK(store_add_profile(f.store, window, &(ProfileOrigin){PROFILE_WINDOW}, NULL, &error));
    }
    tidy(f.store, (Retention){.window_seconds = 1}, EPOCH + 2 * NS_PER_DAY);
    g_autoptr(Profile) bare = OK(history_load(f.store, &everything, false, NULL, &error));
    g_assert_cmpuint(bare->code->len, ==, 0);
    g_autoptr(Profile) profile = OK(history_load(f.store, &everything, true, NULL, &error));
    g_assert_cmpuint(profile->code->len, ==, 1);
    const FunctionCode *code = &g_array_index(profile->code, FunctionCode, 0);
    g_assert_true(g_bytes_equal(code->bytes, bytes) && code->address == 0x400010);
    g_assert_cmpstr(g_array_index(code->source, SourceLine, 0).file, ==, "app.c");
    tidy(f.store, (Retention){.max_age_seconds = 1}, EPOCH + 3 * NS_PER_DAY);
    g_assert_cmpint(OK(db_query_int(f.store->db, "SELECT COUNT(*) FROM code", NULL, &error)), ==,
                    0);
}

TEST(a_damaged_window_holds_up_no_other)
{
    g_auto(Fixture) f = fixture_new_local();
    add_window(f.store, "h", EPOCH, "f", 1);
    OK(db_script(f.store->db, "UPDATE profile_contents SET content = X'1f8b0000'", &error));
    add_window(f.store, "h", EPOCH + 1, "f", 2);
    tidy(f.store, (Retention){0}, EPOCH + 2 * NS_PER_DAY);
    g_assert_cmpuint(count_profiles(f.store, PROFILE_DAY), ==, 1);
}

static void write_until_killed(const char *location, int64_t first, int reports)
{
    Store *store = OK(store_open(location, &error));
    for (int64_t i = first;; i++) {
        add_window(store, "h", EPOCH + i * 20 * NS_PER_MINUTE, "f", 1);
        g_assert_cmpint(write(reports, "", 1), ==, 1);
        tidy(store, (Retention){.window_seconds = 1}, EPOCH + i * 20 * NS_PER_MINUTE);
    }
}

TEST(kills_lose_and_double_nothing)
{
    enum { KILLS = 20, LONGEST_LIFE_US = 20000 };
    g_auto(Fixture) f = fixture_new();
    int64_t committed = 0;
    for (int round = 0; round < KILLS; round++) {
        g_clear_pointer(&f.store, store_free);
        int reports[2];
        g_assert_cmpint(pipe(reports), ==, 0);
        pid_t child = fork();
        if (child == 0)
            write_until_killed(f.location, committed, reports[1]);
        close(reports[1]);
        char byte;
        g_assert_cmpint(read(reports[0], &byte, 1), ==, 1);
        g_usleep(g_test_rand_int_range(0, LONGEST_LIFE_US));
        kill(child, SIGKILL);
        int status;
        waitpid(child, &status, 0);
        g_assert_cmpint(WTERMSIG(status), ==, SIGKILL);
        for (committed++; read(reports[0], &byte, 1) == 1;)
            committed++;
        close(reports[0]);
    }
    /* The window that was under way may or may not be there, and is sent again. */
    f.store = OK(store_open(f.location, &error));
    add_window(f.store, "h", EPOCH + committed * 20 * NS_PER_MINUTE, "f", 1);
    g_assert_cmpuint(count_history(f.store, &everything), ==, committed + 1);
}

TEST(a_copy_takes_everything_once)
{
    g_auto(Fixture) from = fixture_new_local();
    g_auto(Fixture) to = fixture_new();
    add_window(to.store, "other", EPOCH, "f", 100);
    g_autoptr(Profile) training = simple_window(EPOCH, "aa", "f", 1000);
    g_autofree char *path = fixture_random_file(&from, "candidate", 10);
    g_autofree char *hash = OK(store_put_file(from.store, path, &error));
    Attempt attempt = {.path = "/bin/app", .candidate_hash = hash};
    attempt.profile_id = OK(
        store_add_profile(from.store, training, &(ProfileOrigin){PROFILE_TRAINING}, NULL, &error));
    int64_t id = OK(store_add_attempt(from.store, &attempt, &error));
    OK(store_log_event(
        from.store, &(DeploymentEvent){.path = "/bin/app", .action = "deployed", .attempt_id = id},
        &error));
    OK(store_set_binary_status(from.store, &(BinaryStatus){.path = "/bin/app"}, &error));
    OK(store_add_run(from.store, "e", NULL, "{}", &error));
    OK(store_bar_candidate(from.store, NULL, hash, "crashed", &error));
    for (int64_t hour = 0; hour < 3; hour++)
        add_window(from.store, "h", EPOCH + hour * NS_PER_HOUR, "f", 1 << hour);
    tidy(from.store, (Retention){.window_seconds = 3600}, EPOCH + 2 * NS_PER_HOUR + NS_PER_MINUTE);

    for (uint64_t round = 0; round < 3; round++) {
        CopyCounts counts;
        OK(store_copy(from.store, to.store, &counts, NULL, &error));
        CopyCounts expected = round == 0 ? (CopyCounts){4, 1, 1, 1} : (CopyCounts){0};
        g_assert_cmpmem(&counts, sizeof counts, &expected, sizeof expected);
        g_assert_cmpuint(count_history(to.store, &everything), ==, 107);
        if (round == 1)
            tidy(from.store, (Retention){.window_seconds = 1}, EPOCH + NS_PER_DAY);
    }
    g_autoptr(GPtrArray) attempts = OK(store_find_attempts(to.store, &(AttemptQuery){0}, &error));
    g_autoptr(Profile) copied = OK(
        store_load_profile(to.store, ((Attempt *)attempts->pdata[0])->profile_id, false, &error));
    g_assert_cmpuint(profile_sample(copied, 0)->count, ==, 1000);
    OK(store_fetch_file(to.store, hash, path, 0600, &error));
    g_autofree char *bar = NULL;
    OK(store_find_bar(to.store, hash, &bar, &error));
    g_assert_cmpstr(bar, ==, "crashed");
}

TEST(a_copy_renumbers_every_mention_of_an_attempt)
{
    g_auto(Fixture) from = fixture_new_local();
    g_auto(Fixture) to = fixture_new();
    OK(store_add_attempt(to.store, &(Attempt){.path = "/other", .candidate_hash = "00"}, &error));
    OK(store_add_attempt(from.store, &(Attempt){.path = "/app", .candidate_hash = "11"}, &error));
    const BinaryStatus waiting = {
        .path = "/app",
        .attempt_id = 1,
        .reason = "1 hook is missing; run perfsmith deploy /app --attempt 1",
        .memo = "[attempt]\nversion=1\nid=1\nfaults=1\n",
    };
    OK(store_set_binary_status(from.store, &waiting, &error));
    OK(store_copy(from.store, to.store, &(CopyCounts){0}, NULL, &error));

    g_autoptr(GPtrArray) statuses = OK(store_list_binary_statuses(to.store, NULL, NULL, &error));
    const BinaryStatus *copied = statuses->pdata[0];
    g_assert_cmpint(copied->attempt_id, ==, 2);
    g_assert_cmpstr(copied->reason, ==, "1 hook is missing; run perfsmith deploy /app --attempt 2");
    g_assert_cmpstr(copied->memo, ==, "[attempt]\nversion=1\nid=2\nfaults=1\n");

    /* The host's journal still has the old number. */
    const DeploymentEvent rollback = {
        .path = "/app", .action = "rolled back", .attempt_id = 1, .candidate_hash = "11"};
    OK(store_log_event(to.store, &rollback, &error));
    g_autoptr(GPtrArray) events = OK(store_list_events(to.store, NULL, NULL, 0, &error));
    g_assert_cmpint(((DeploymentEvent *)events->pdata[0])->attempt_id, ==, 2);
}

static int64_t recorded_seconds(Store *store, int64_t since, int64_t until)
{
    const HistoryQuery query = {EPOCH + since, EPOCH + until};
    g_autoptr(Profile) profile = OK(history_load(store, &query, false, NULL, &error));
    g_assert_true(profile_is_timed(profile));
    return profile_recorded_ns(profile) / NS_PER_SECOND;
}

TEST(a_range_knows_its_recorded_time_through_gaps_roll_ups_and_copies)
{
    g_auto(Fixture) f = fixture_new();
    for (int64_t minute = 0; minute < 120; minute += 40) {
        add_window(f.store, "a", EPOCH + minute * NS_PER_MINUTE, "f", 1);
        add_window(f.store, "b", EPOCH + minute * NS_PER_MINUTE, "f", 1);
    }
    g_assert_cmpint(recorded_seconds(f.store, NS_PER_MINUTE, NS_PER_DAY), ==, 40);
    tidy(f.store, (Retention){.window_seconds = 1}, EPOCH + 2 * NS_PER_DAY);
    g_assert_cmpuint(count_profiles(f.store, PROFILE_WINDOW), ==, 0);
    g_assert_cmpint(recorded_seconds(f.store, 0, NS_PER_DAY), ==, 60);
    g_assert_cmpint(recorded_seconds(f.store, 0, NS_PER_HOUR), ==, 40);

    g_auto(Fixture) copy = fixture_new_local();
    OK(store_copy(f.store, copy.store, &(CopyCounts){0}, NULL, &error));
    tidy(copy.store, (Retention){0}, EPOCH + 2 * NS_PER_DAY);
    g_assert_cmpint(recorded_seconds(copy.store, 0, NS_PER_DAY), ==, 60);
}
