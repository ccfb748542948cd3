#include "daemon/decide/fingerprint.h"
#include "daemon/tracked_binary.h"
#include "store/binary_status.h"
#include "support/test.h"

/* As the first release stored them. */
static const char *const STORED_NAMES[] = {
    "observed",   "refused",     "ineligible", "passed over", "collecting", "queued",
    "optimizing", "accepted",    "rejected",   "undecided",   "failed",     "waiting",
    "deployed",   "rolled back", "replaced",   "requested",   "staged",     "stopped",
};
#define STORED_ATTEMPT                                                            \
    "[attempt]\nversion=1\n"                                                      \
    "original=19156f7598b313f42e90fcdac4cc3c7a41f3de678acd90008b768bf08ae5f364\n" \
    "gates=442ed9afc48e620cf8ce06104ba936d9a2413f3c3960b91c26d9d55f13a3735b\n"    \
    "id=0\ntime_ns=1798596171337907086\nbranches=580653\nfaults=1\noutcome=%s\n"  \
    "reason=what came of it\n\n[functions]\nmood_a=1\n"

TEST(every_state_can_be_reached_and_every_event_can_happen)
{
    bool is_reached[STATE_COUNT] = {[STATE_NONE] = true};
    bool has_happened[STATE_EVENT_COUNT] = {0};
    for (int step = 0; step < STATE_COUNT; step++) {
        for (BinaryState from = 0; from < STATE_COUNT; from++) {
            for (StateEvent event = 0; is_reached[from] && event < STATE_EVENT_COUNT; event++) {
                is_reached[state_after(from, event)] = true;
                has_happened[event] |= state_after(from, event) != STATE_NONE;
            }
        }
    }
    for (BinaryState state = 1; state < STATE_COUNT; state++) {
        g_assert_true(is_reached[state]);
        g_assert_cmpint(state_named(state_name(state)), ==, state);
    }
    for (StateEvent event = 0; event < STATE_EVENT_COUNT; event++)
        g_assert_true(has_happened[event]);
}

TEST(only_an_attempt_on_this_host_is_accepted)
{
    for (BinaryState from = 0; from < STATE_COUNT; from++) {
        for (StateEvent event = 0; event < STATE_EVENT_COUNT; event++)
            g_assert_true(state_after(from, event) != STATE_ACCEPTED || from == STATE_OPTIMIZING);
    }
}

TEST(stored_states_open_and_a_passing_one_leaves_the_result)
{
    g_autoptr(Scratch) scratch = test_scratch();
    g_autoptr(Store) store = store_open(scratch->path, NULL);
    const Config config = {.host = "here"};
    for (size_t i = 0; i < G_N_ELEMENTS(STORED_NAMES); i++) {
        const char *name = STORED_NAMES[i];
        g_autofree char *attempt = g_strdup_printf(STORED_ATTEMPT, name);
        const BinaryStatus stored = {.host = "here", .path = "/a", .state = name, .memo = attempt};
        g_assert_true(store_set_binary_status(store, &stored, NULL));
        g_autoptr(TrackedBinary) first = tracked_load(store, &config, "/a", NULL);
        g_assert_cmpstr(state_name(first->state), ==, name);
        tracked_move(first, ON_OUTRANKED, "for now");
        g_assert_true(tracked_save(first, store, &config, NULL));

        g_autoptr(TrackedBinary) second = tracked_load(store, &config, "/a", NULL);
        g_assert_cmpint(second->state, ==, STATE_PASSED_OVER);
        tracked_show_result(second);
        g_assert_cmpstr(state_name(second->state), ==, name);
        g_assert_cmpstr(second->reason, ==, "what came of it");
        g_assert_cmpint(second->branches, ==, 580653);
        g_assert_cmpint(second->faults, ==, 1);
        g_assert_cmpstr(g_array_index(second->fingerprint, FunctionShare, 0).function, ==,
                        "mood_a");
    }
}
