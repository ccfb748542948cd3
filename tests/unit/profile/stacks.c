#include "profile/stacks.h"

void add_stack(Profile *profile, const char *binary, const char *stack, uint64_t count,
               uint64_t period)
{
    MetricId metric = profile_add_metric(profile, &(Metric){"cpu", "nanoseconds"});
    ModuleId module = profile_add_module(profile, &(Module){MODULE_NAMED, binary});
    g_auto(GStrv) names = g_strsplit(stack, ";", -1);
    size_t depth = g_strv_length(names);
    g_autofree LocationId *locations = g_new0(LocationId, depth);
    for (size_t i = 0; i < depth; i++)
        locations[depth - 1 - i] =
            profile_add_named_location(profile, module, &(Frame){names[i]}, 1);
    StackId id = profile_add_stack(profile, locations, depth);
    profile_add_sample(profile, &(Sample){id, 0, metric, count, count * period});
}

Profile *random_stacks(void)
{
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    enum { DEEPEST = 7, SAMPLES = 300 };
    Profile *profile = profile_new();
    profile_add_metric(profile, &(Metric){"first"});
    profile_add_metric(profile, &(Metric){"second"});
    ModuleId module = profile_add_module(profile, &(Module){MODULE_NAMED, "app"});
    for (int sample = 0; sample < SAMPLES; sample++) {
        LocationId locations[DEEPEST];
        int depth = g_test_rand_int_range(0, DEEPEST);
        for (int i = 0; i < depth; i++) {
            Frame frames[] = {{names[g_test_rand_int_range(0, 5)]},
                              {names[g_test_rand_int_range(0, 5)]}};
            locations[i] =
                profile_add_named_location(profile, module, frames, g_test_rand_int_range(1, 3));
        }
        profile_add_sample(profile,
                           &(Sample){profile_add_stack(profile, locations, depth), 0,
                                     g_test_rand_bit(), 1, g_test_rand_int_range(1, 1000)});
    }
    return profile;
}
