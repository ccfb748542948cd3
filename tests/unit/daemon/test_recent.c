#include "daemon/config.h"
#include "store/fixture.h"

TEST(decisions_go_by_recent_windows_alone)
{
    g_auto(Fixture) f = fixture_new_local();
    int64_t now = clock_ns(CLOCK_REALTIME);
    add_window(f.store, "h", now - NS_PER_MINUTE, "f", 1);
    add_window(f.store, "h", now - NS_PER_DAY, "f", 2);
    add_window(f.store, "h", now + NS_PER_DAY, "f", 4);
    g_autoptr(Profile) imported = simple_window(now - NS_PER_MINUTE, "aa", "f", 8);
    OK(store_add_profile(f.store, imported, &(ProfileOrigin){PROFILE_IMPORT}, NULL, &error));
    HistoryQuery recent = config_recent_windows(&(Config){.period = 3600});
    g_assert_cmpuint(count_history(f.store, &recent), ==, 1);
}
