#include "profile/filter.h"
#include "profile/totals.h"
#include "support/test.h"

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})

/* Each sample's value is its own bit, so that a sum tells which were kept. */
static uint64_t kept_by(Filter filter)
{
    static const struct {
        const char *event;
        const char *binary;
        const char *function;
        Labels labels;
    } samples[] = {
        {"cycles:u", "/bin/db", "Table::scan(int)", {10, 10, "db", "/system.slice/db.service"}},
        {"cycles:u", "/lib/libc.so.6", "memcpy", {10, 11, "io 1", "/system.slice/db.service/io"}},
        {"cycles-t", "/bin/web", "serve", {20, 20, "web", "/system.slice/db.service2"}},
    };
    g_autoptr(Profile) profile = profile_new();
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        ModuleId module = profile_add_module(profile, &(Module){MODULE_NAMED, samples[i].binary});
        LocationId stack[] = {
            profile_add_named_location(profile, module, &(Frame){samples[i].function}, 1),
            profile_add_named_location(profile, 0, &(Frame){"main"}, 1),
        };
        profile_add_sample(profile,
                           &(Sample){profile_add_stack(profile, stack, i < 2 ? 2 : 1),
                                     profile_add_labels(profile, &samples[i].labels),
                                     profile_add_metric(profile, &(Metric){samples[i].event}), 1,
                                     1U << i});
    }
    g_autoptr(Profile) kept = filter_apply(&filter, profile);
    g_autofree Amount *wholes = totals_of_metrics(kept);
    return wholes[0].value + wholes[1].value;
}

TEST(each_filter_keeps_what_it_names)
{
    g_assert_cmpuint(kept_by((Filter){0}), ==, 7);
    g_assert_cmpuint(kept_by((Filter){.binaries = LIST("db", "/bin/../bin/web")}), ==, 5);
    g_assert_cmpuint(kept_by((Filter){.binaries = LIST("libc*")}), ==, 2);
    g_assert_cmpuint(kept_by((Filter){.commands = LIST("web")}), ==, 4);
    g_assert_cmpuint(kept_by((Filter){.pids = LIST("10")}), ==, 3);
    g_assert_cmpuint(kept_by((Filter){.threads = LIST("10, 20")}), ==, 5);
    g_assert_cmpuint(kept_by((Filter){.threads = LIST("io 1")}), ==, 2);
    g_assert_cmpuint(kept_by((Filter){.cgroups = LIST("system.slice/db.service/")}), ==, 3);
    g_assert_cmpuint(kept_by((Filter){.cgroups = LIST("/sys/fs/cgroup/system.slice")}), ==, 7);
    g_assert_cmpuint(kept_by((Filter){.events = LIST("cycles")}), ==, 3);
    g_assert_cmpuint(kept_by((Filter){.functions = LIST("main")}), ==, 3);
    g_assert_cmpuint(kept_by((Filter){.functions = LIST("Table::scan")}), ==, 1);
    g_assert_cmpuint(kept_by((Filter){.functions = LIST("main"), .threads = LIST("11")}), ==, 2);
}
