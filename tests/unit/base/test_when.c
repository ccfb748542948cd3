#include "base/clock.h"
#include "base/when.h"
#include "support/test.h"

/* Wednesday 2026-03-04 10:30:00 UTC, which is 12:30 in the zone of these tests. */
#define NOW (INT64_C(1772620200) * NS_PER_SECOND)

static bool parse_in_zone(const char *text, int64_t *time_ns, GError **error)
{
    g_setenv("TZ", "EET-2", TRUE);
    return when_parse(text, NOW, time_ns, error);
}

TEST(times_as_people_type_them)
{
    const char *const cases[][2] = {
        {"now", "03-04T10:30:00"},
        {"2h", "03-04T08:30:00"},
        {"-2h", "03-04T08:30:00"},
        {"now-2h", "03-04T08:30:00"},
        {"1h30m", "03-04T09:00:00"},
        {"1.5 hours", "03-04T09:00:00"},
        {" 3 Days Ago\r\n", "03-01T10:30:00"},
        {"an hour ago", "03-04T09:30:00"},
        {"1 hour and 5 minutes ago", "03-04T09:25:00"},
        {"last week", "02-25T10:30:00"},
        {"last 2 days", "03-02T10:30:00"},
        {"today", "03-03T22:00:00"},
        {"YESTERDAY", "03-02T22:00:00"},
        {"yesterday 14:00", "03-03T12:00:00"},
        {"yesterday at noon", "03-03T10:00:00"},
        {"2pm yesterday", "03-03T12:00:00"},
        {"9:15", "03-04T07:15:00"},
        {"12:05 a.m.", "03-03T22:05:00"},
        {"monday", "03-01T22:00:00"},
        {"last wednesday", "02-24T22:00:00"},
        {"2026-03-01", "02-28T22:00:00"},
        {"2026/3/1", "02-28T22:00:00"},
        {"20260301", "02-28T22:00:00"},
        {"2026-03", "02-28T22:00:00"},
        {"2026-03-01 UTC", "03-01T00:00:00"},
        {"2026-03-01 14:00", "03-01T12:00:00"},
        {"2026-03-01T14:00:05", "03-01T12:00:05"},
        {"2026-03-01t14:00:05.250z", "03-01T14:00:05"},
        {"2026-03-01T14:00:05-05:30", "03-01T19:30:05"},
        {"2026-03-01 14:00:05 +0100", "03-01T13:00:05"},
        {"2026-03-01 14:00 GMT+1", "03-01T13:00:00"},
        {"2026-03-01 14:00 UTC", "03-01T14:00:00"},
        {"20260301T140005Z", "03-01T14:00:05"},
        {"1 March 2026 2:30\u202fPM", "03-01T12:30:00"},
        {"Mar 1st, 2026", "02-28T22:00:00"},
        {"01-Mar-2026", "02-28T22:00:00"},
        {"feb 2", "02-01T22:00:00"},
        {"Sun Mar  1 14:00:05 EET 2026", "03-01T12:00:05"},
        {"Sun, 01 Mar 2026 14:00:05 +0000", "03-01T14:00:05"},
        {"25.02.2026", "02-24T22:00:00"},
        {"2/25/2026 14:00", "02-25T12:00:00"},
        {"2026-03-01T14:00-05:00", "03-01T19:00:00"},
        {"2026-03-01 14:00:00-05:00", "03-01T19:00:00"},
        {"2026-03-01 04:00 -05:00", "03-01T09:00:00"},
        {"2026-03-01 14:00+05:30", "03-01T08:30:00"},
        {"2026-03-01_14:00", "03-01T12:00:00"},
        {"20260301T1400", "03-01T12:00:00"},
        {"tues 2:30pm", "03-03T12:30:00"},
        {"sunday", "02-28T22:00:00"},
        {"1 month ago", "02-02T10:30:00"},
        {"@1772620200", "03-04T10:30:00"},
        {"1772620200500", "03-04T10:30:00"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t time_ns;
        g_autoptr(GError) error = NULL;
        parse_in_zone(cases[i][0], &time_ns, &error);
        g_assert_no_error(error);
        g_autofree char *iso = when_format_iso(time_ns);
        g_autofree char *got = g_strconcat(cases[i][0], " = ", iso, NULL);
        g_autofree char *expected = g_strconcat(cases[i][0], " = 2026-", cases[i][1], "Z", NULL);
        g_assert_cmpstr(got, ==, expected);
    }
}

TEST(what_cannot_be_read_one_way_is_explained)
{
    const char *const cases[][2] = {
        {"03/04/2026", "write 2026-04-03 or 2026-03-04"},
        {"3/4/26", "YEAR-MONTH-DAY"},
        {"1 Mar 26", "not a time"},
        {"2026-02-30", "no such time"},
        {"25:00", "no such time"},
        {"13pm", "no such time"},
        {"2026-03-01 14:00 IST", "not a time"},
        {"2026-03-01 14:00-15:00", "is a span"},
        {"2026-03-01 22:00-02:00", "ends before it starts"},
        {"2026-03-01 14:00 +1500", "not a time"},
        {"2:00-3:00pm", "am or pm"},
        {"2026-25", "not a time"},
        {"now-6M", "minutes or months"},
        {"5", "not a time"},
        {"", "not a time"},
        {"ago", "not a time"},
        {"2 fortnights", "not a time"},
        {"\xff", "not a time"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t time_ns;
        g_autoptr(GError) failure = NULL;
        parse_in_zone(cases[i][0], &time_ns, &failure);
        assert_failure(failure, ERROR_USAGE, cases[i][1]);
    }
}

TEST(two_times_of_one_day_are_a_span)
{
    const char *const cases[][3] = {
        {"2026-03-01 14:00-15:00", "03-01T12:00", "03-01T13:00"},
        {"2026-03-01 09:00-10:00", "03-01T07:00", "03-01T08:00"},
        {"2026-03-01T14:00:00-15:30:00", "03-01T12:00", "03-01T13:30"},
        {"1 March 2026, 14:00 \u2013 14:20 UTC", "03-01T14:00", "03-01T14:20"},
        {"yesterday 2pm to 3pm", "03-03T12:00", "03-03T13:00"},
        {"9:15..9:45", "03-04T07:15", "03-04T07:45"},
    };
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("+02");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ends_ns[2];
        g_assert_true(when_parse_span(cases[i][0], NOW, zone, &ends_ns[0], &ends_ns[1], NULL));
        for (size_t end = 0; end < 2; end++) {
            g_autofree char *got = when_format_iso(ends_ns[end]);
            g_autofree char *expected = g_strconcat("2026-", cases[i][1 + end], ":00Z", NULL);
            g_assert_cmpstr(got, ==, expected);
        }
    }
}
