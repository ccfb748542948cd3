/*
 * A fresh store for each test: a folder, or a schema in the database that PERFSMITH_TEST_POSTGRES
 * names, with its blobs in the bucket PERFSMITH_TEST_S3 if that is set. tests/cli/test_fleet.py
 * starts the servers and runs these tests again that way.
 */
#pragma once

#include "store/history.h"
#include "store/internal.h"
#include "store/upkeep.h"
#include "support/test.h"

/* Runs a call whose last argument is `&error`, which must stay unset, and gives its result. */
#define OK(call)                   \
    ({                             \
        GError *error = NULL;      \
        __auto_type result = call; \
        g_assert_no_error(error);  \
        result;                    \
    })

/* A midnight in UTC, some years before any run of the tests. */
#define EPOCH (19000 * NS_PER_DAY)

typedef struct {
    Scratch *scratch;
    char *location;
    Store *store;
} Fixture;

Fixture fixture_new(void);
Fixture fixture_new_local(void);
void fixture_clear(Fixture *fixture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, fixture_clear)

/* A file in the fixture's scratch folder with `size` random bytes. */
char *fixture_random_file(const Fixture *fixture, const char *name, size_t size);

/* `count` samples of 1 ms in `function` of /bin/app, called by main, in a window of 10 s. */
Profile *simple_window(int64_t start_ns, const char *build_id, const char *function,
                       uint64_t count);

/* Adds such a window of the build "aa". */
void add_window(Store *store, const char *host, int64_t start_ns, const char *function,
                uint64_t count);

/* The samples in the range, after checking that every way to read the history agrees on that. */
uint64_t count_history(Store *store, const HistoryQuery *query);

size_t count_profiles(Store *store, ProfileKind kind);
