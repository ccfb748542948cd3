/*
 * Unit tests. A file tests/unit/FOLDER/test_NAME.c holds `TEST(what_holds) { ... }` blocks, and
 * `unit-tests -p /FOLDER/test_NAME` runs them. Random numbers come from g_test_rand_*(), whose
 * seed is fixed unless --seed gives another.
 */
#pragma once

#include "base/file.h"
#include "base/registry.h"

typedef struct {
    const char *file;
    const char *name;
    GTestFunc run;
} TestCase;

#define TEST(name)                                                      \
    static void test_##name(void);                                      \
    static const TestCase case_##name = {__FILE__, #name, test_##name}; \
    REGISTRY_ADD(test_cases, case_##name);                              \
    static void test_##name(void)

/* Asserts that `error` has this code and that its message holds `words`. */
void assert_failure(const GError *error, ErrorCode code, const char *words);

Scratch *test_scratch(void);

/* The path of a file in the source tree. */
char *test_source_path(const char *relative);

/* The path of a public data file; where it is absent, marks the test skipped and returns NULL. */
char *test_shared_path(const char *relative);
