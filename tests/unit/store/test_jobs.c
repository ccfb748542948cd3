#include "fixture.h"

#include "store/deployment_log.h"
#include "store/outbox.h"
#include "store/rollout.h"

enum { LONG_LEASE = 1000 };

static const FleetJob request = {
    .original_hash = "o", .generation = 1, .build_id = "aa", .path = "/a"};
static const Attempt accepted = {.verdict = "accepted", .candidate_hash = "c"};

static FleetJob *claim(Store *store, const char *worker, double lease)
{
    FleetJob *job;
    OK(store_claim_job(store, worker, lease, &job, &error));
    return job;
}

TEST(a_job_has_one_holder_and_one_result)
{
    g_auto(Fixture) f = fixture_new();
    OK(store_request_job(f.store, &request, &error));
    OK(store_request_job(f.store, &request, &error));
    g_autofree FleetJob *first = claim(f.store, "first", LONG_LEASE);
    g_assert_null(claim(f.store, "second", LONG_LEASE));
    OK(store_renew_job(f.store, first, -1, &error));
    g_autofree FleetJob *second = claim(f.store, "second", LONG_LEASE);
    g_assert_cmpint(second->takeovers, ==, 1);

    g_autoptr(GError) failure = NULL;
    g_assert_false(store_finish_job(f.store, first, &accepted, 1, &failure));
    assert_failure(failure, ERROR_CANCELLED, "taken the job over");
    OK(store_finish_job(f.store, second, &accepted, 1, &error));
    OK(store_finish_job(f.store, second, &accepted, 1, &error));
    g_autoptr(GPtrArray) attempts = OK(store_find_attempts(f.store, &(AttemptQuery){0}, &error));
    g_autoptr(GPtrArray) jobs = OK(store_list_jobs(f.store, "o", &error));
    g_assert_true(attempts->len == 1 && jobs->len == 1);
    g_assert_cmpstr(((FleetJob *)jobs->pdata[0])->candidate_hash, ==, "c");
    g_assert_null(claim(f.store, "third", LONG_LEASE));
}

TEST(a_rejected_candidate_is_not_published)
{
    g_auto(Fixture) f = fixture_new();
    OK(store_request_job(f.store, &request, &error));
    g_autofree FleetJob *job = claim(f.store, "w", LONG_LEASE);
    OK(store_finish_job(f.store, job, &(Attempt){.verdict = "rejected", .candidate_hash = "c"}, 1,
                        &error));
    g_autoptr(GPtrArray) jobs = OK(store_list_jobs(f.store, NULL, &error));
    g_assert_null(((FleetJob *)jobs->pdata[0])->candidate_hash);
}

TEST(a_job_that_kills_every_worker_is_given_up)
{
    g_auto(Fixture) f = fixture_new();
    OK(store_request_job(f.store, &request, &error));
    int claims = 0;
    for (FleetJob *job; claims < 2 * MAX_TAKEOVERS && (job = claim(f.store, "w", -1)); claims++)
        g_free(job);
    g_assert_cmpint(claims, ==, MAX_TAKEOVERS + 1);
}

static Turn ask(Store *store, const char *host)
{
    Turn turn;
    g_auto(Rollout) rollout = {0};
    OK(rollout_ask(store, &(FleetJob){.candidate_hash = "c", .canaries = 2}, host, &turn, &rollout,
                   &error));
    return turn;
}

static void report_healthy(Store *store, const char *host)
{
    DeploymentEvent event = {
        .host = host, .path = "/a", .action = ACTION_HEALTHY, .candidate_hash = "c"};
    OK(store_log_event(store, &event, &error));
}

TEST(canaries_go_first_then_stages_and_a_bar_stops_the_rest)
{
    g_auto(Fixture) f = fixture_new();
    const char *const hosts[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8"};
    for (size_t i = 0; i < 3; i++)
        g_assert_cmpint(ask(f.store, hosts[i]), ==, i < 2 ? TURN_GO : TURN_WAIT);
    report_healthy(f.store, hosts[0]);
    g_assert_cmpint(ask(f.store, hosts[2]), ==, TURN_WAIT);
    report_healthy(f.store, hosts[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
        g_assert_cmpint(ask(f.store, hosts[i]), ==, i < 2 * ROLLOUT_GROWTH ? TURN_GO : TURN_WAIT);
    OK(store_bar_candidate(f.store, hosts[3], "c", "crashed", &error));
    g_assert_cmpint(ask(f.store, hosts[4]), ==, TURN_STOPPED);
}

TEST(a_host_that_will_never_report_holds_no_place)
{
    g_auto(Fixture) f = fixture_new();
    const DeploymentEvent events[] = {
        {.host = "person", .action = ACTION_DEPLOYED, .reason = BY_HAND},
        {.host = "upgraded", .action = ACTION_DEPLOYED},
        {.host = "upgraded", .action = ACTION_REPLACED},
        {.host = "silent", .action = ACTION_DEPLOYED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        DeploymentEvent event = events[i];
        event.path = "/a";
        event.candidate_hash = "c";
        OK(store_log_event(f.store, &event, &error));
    }
    g_assert_cmpint(ask(f.store, "first"), ==, TURN_GO);
    g_assert_cmpint(ask(f.store, "second"), ==, TURN_WAIT);
}

TEST(the_spool_is_bounded_survives_a_restart_and_delivers_once)
{
    enum { WINDOWS = 10, SPOOL_BYTES = 1500 };
    g_auto(Fixture) f = fixture_new();
    g_autofree char *spool = scratch_path(f.scratch, "spool");
    g_autofree char *nowhere = g_strconcat("postgresql:///d?host=", f.scratch->path, NULL);
    const ProfileOrigin origin = {PROFILE_WINDOW, "key", .host = "h", .service = "s"};
    g_autoptr(Outbox) away = outbox_new(nowhere, spool, SPOOL_BYTES);
    for (int64_t i = 0; i < WINDOWS; i++) {
        g_autoptr(Profile) window = simple_window(EPOCH + i, "aa", "f", 1 << i);
        OK(outbox_deliver(away, window, &origin, NULL, &error));
    }
    OutboxCounts counts = outbox_counts(away);
    g_assert_true(counts.dropped > 0 && counts.waiting > 1 && counts.waiting_bytes <= SPOOL_BYTES);
    g_assert_cmpuint(counts.dropped + counts.waiting, ==, WINDOWS);
    if (!store_is_fleet(f.store))
        return;

    /* The newest window is in the spool too, as after a commit whose answer was lost. */
    g_autoptr(Profile) newest = simple_window(EPOCH + WINDOWS - 1, "aa", "f", 1 << (WINDOWS - 1));
    g_autoptr(Outbox) back = outbox_new(f.location, spool, SPOOL_BYTES);
    do
        OK(outbox_deliver(back, newest, &origin, NULL, &error));
    while (outbox_counts(back).waiting > 0);
    g_assert_cmpuint(count_history(f.store, &(HistoryQuery){.host = "h", .service = "s"}), ==,
                     (1 << WINDOWS) - (1 << counts.dropped));
}
