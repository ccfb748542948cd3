/* Calendars, clocks and zones are read by strptime() and GLib. This says which forms are meant. */
#include "base/when.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <time.h>

enum { SECONDS_PER_DAY = 86400, DAYS_PER_WEEK = 7, MONTHS_PER_YEAR = 12, FIRST_TM_YEAR = 1900 };

#define CLOCK "\\d\\d?(?:(?::\\d\\d){1,2}(?:\\.\\d+)?(?: ?[ap]m)?| ?[ap]m)"
#define OFFSET "(?:-(?:0?\\d|1[0-2])|\\+(?:0?\\d|1[0-4]))(?::?(?:00|30|45))?(?![\\d:])"

static char *replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_strstrip(g_regex_replace(regex, text, -1, 0, replacement, 0, NULL));
}

/* The pattern's groups, from 0, if it matches; else NULL. */
static GStrv groups_of(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

static char *plain_spelling(const char *typed)
{
    static const char *const spellings[][2] = {
        {"(?<=:\\d\\d:\\d\\d),(?=\\d)", "."},
        {",|\\b(at|of|and)\\b|(?<=\\d)(st|nd|rd|th)\\b", " "},
        {"([ap])\\.m\\.?", "\\1m"},
        {"(?<![a-z])wks?\\b", "w"},
        {"\\bnoon\\b", "12:00"},
        {"\\bmidnight\\b", "0:00"},
        {"\\b(sep)t\\b|\\b(tue)s\\b|\\b(thu)rs?\\b", "\\1\\2\\3"},
        {"(?<=\\d{8}t\\d\\d)(\\d\\d)", ":\\1"},
        {"(?<=\\d{8}t\\d\\d:\\d\\d)(\\d\\d)", ":\\1"},
        {"\\s+", " "},
    };
    g_autofree char *normal = g_utf8_normalize(typed, -1, G_NORMALIZE_NFKC);
    char *text = g_ascii_strdown(normal ? normal : "", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *earlier = text;
        text = replace(earlier, spellings[i][0], spellings[i][1]);
    }
    return text;
}

/* Seconds since 1970, or milliseconds as Grafana has them. */
static bool read_epoch(const char *text, double *seconds)
{
    bool is_milliseconds = g_regex_match_simple("^@?\\d{13}$", text, 0, 0);
    *seconds = g_ascii_strtod(text + (*text == '@'), NULL) / (is_milliseconds ? 1000 : 1);
    return is_milliseconds ||
           g_regex_match_simple("^(@\\d{1,10}|\\d{9,10})(\\.\\d+)?$", text, 0, 0);
}

/* "now", "1h 30m", "3 days ago", "now-2h", "last week". */
static bool read_age(const char *text, double *seconds)
{
    *seconds = 0;
    g_autofree char *counted = replace(text, "^(now)? ?-|^(last|past) (?=\\d)| ?ago$", "");
    g_autofree char *length = replace(counted, "\\b(an?|last|past) ", "1");
    g_auto(GStrv) long_age = groups_of("^([\\d.]+) ?(mo|months?|y|yrs?|years?)$", length);
    if (long_age)
        *seconds =
            g_ascii_strtod(long_age[1], NULL) * (*long_age[2] == 'm' ? 30 : 365) * SECONDS_PER_DAY;
    return long_age || g_str_equal(text, "now") ||
           (strpbrk(length, G_CSET_a_2_z) && text_parse_duration(length, seconds, NULL));
}

static bool matches_format(const char *text, const char *const *formats, struct tm *fields)
{
    for (; *formats; formats++) {
        struct tm read = *fields;
        const char *end = strptime(text, *formats, &read);
        /* %Y takes "26" too, as the year 26. */
        if (end && !*end && read.tm_year > 1000 - FIRST_TM_YEAR) {
            *fields = read;
            return true;
        }
    }
    return false;
}

static void set_day(struct tm *fields, GDateTime *now, int days_back)
{
    g_autoptr(GDateTime) then = g_date_time_add_days(now, -days_back);
    fields->tm_year = g_date_time_get_year(then) - FIRST_TM_YEAR;
    fields->tm_mon = g_date_time_get_month(then) - 1;
    fields->tm_mday = g_date_time_get_day_of_month(then);
}

/* Day and month in either order are taken only where there is one way to read them. */
static bool read_year_last(GStrv numbers, struct tm *fields, GError **error)
{
    int first = (int)g_ascii_strtoll(numbers[1], NULL, 10);
    int second = (int)g_ascii_strtoll(numbers[2], NULL, 10);
    int year = (int)g_ascii_strtoll(numbers[3], NULL, 10);
    if (year < FIRST_TM_YEAR)
        return fail(error, ERROR_USAGE, "is ambiguous; write the date as YEAR-MONTH-DAY");
    if (first != second && MAX(first, second) <= MONTHS_PER_YEAR)
        return fail(error, ERROR_USAGE, "is ambiguous; write %d-%02d-%02d or %d-%02d-%02d", year,
                    second, first, year, first, second);
    fields->tm_year = year - FIRST_TM_YEAR;
    fields->tm_mon = MIN(first, second) - 1;
    fields->tm_mday = MAX(first, second);
    return true;
}

/* `text` has hyphens between its words. A day without a year, or a weekday, is the latest such. */
static bool read_day(const char *text, GDateTime *now, struct tm *fields, GError **error)
{
    static const char *const with_year[] = {"%Y-%m-%d",    "%Y-%m", "%d-%b-%Y",    "%b-%d-%Y",
                                            "%Y-%b-%d",    "%b-%Y", "%a-%d-%b-%Y", "%a-%b-%d-%Y",
                                            "%a-%Y-%m-%d", NULL};
    static const char *const without_year[] = {"%d-%b",    "%b-%d",    "%b",
                                               "%a-%d-%b", "%a-%b-%d", NULL};
    static const char *const weekdays[] = {"%a", "last-%a", NULL};
    set_day(fields, now, g_str_equal(text, "yesterday") - g_str_equal(text, "tomorrow"));
    if (g_strv_contains((const char *[]){"today", "yesterday", "tomorrow", NULL}, text))
        return true;
    const struct tm today = *fields;
    fields->tm_mday = 1;
    if (matches_format(text, with_year, fields))
        return true;
    if (matches_format(text, without_year, fields)) {
        fields->tm_year -= fields->tm_mon > today.tm_mon ||
                           (fields->tm_mon == today.tm_mon && fields->tm_mday > today.tm_mday);
        return true;
    }
    if (matches_format(text, weekdays, fields)) {
        int back = (g_date_time_get_day_of_week(now) - fields->tm_wday) % DAYS_PER_WEEK;
        back += back < 0 || (back == 0 && g_str_has_prefix(text, "last")) ? DAYS_PER_WEEK : 0;
        set_day(fields, now, back);
        return true;
    }
    g_auto(GStrv) numbers = groups_of("^(?:[a-z]+day-)?(\\d\\d?)-(\\d\\d?)-(\\d\\d|\\d{4})$", text);
    if (numbers)
        return read_year_last(numbers, fields, error);
    return fail(error, ERROR_USAGE,
                "is not a time; write one like 2h, '3 days ago', yesterday or '2026-03-01 14:00'");
}

/* Any name but UTC's and the local zone's own, as `date` prints it, may mean several zones. */
static GTimeZone *take_zone(char **text, GDateTime *now)
{
    g_autofree char *whole = *text;
    g_auto(GStrv) offset = groups_of("^(.*?(?:" CLOCK "|utc|gmt)) ?(" OFFSET ")(.*)$", whole);
    g_autofree char *rest = offset ? g_strconcat(offset[1], offset[3], NULL) : g_strdup(whole);
    g_autofree char *without_utc = replace(rest, "(?<![a-z])(utc|gmt|z)\\b", "");
    g_autofree char *own = g_regex_escape_string(g_date_time_get_timezone_abbreviation(now), -1);
    g_autofree char *own_name = g_strdup_printf("(?i) %s\\b", own);
    *text = replace(without_utc, own_name, "");
    if (offset) {
        g_autofree char *identifier = replace(offset[2], "^([-+])(\\d(:?\\d\\d)?)$", "\\g<1>0\\2");
        return g_time_zone_new_identifier(identifier);
    }
    bool is_utc = strlen(without_utc) < strlen(rest);
    return is_utc ? g_time_zone_new_utc() : g_time_zone_ref(g_date_time_get_timezone(now));
}

static bool read_calendar(const char *plain, GDateTime *now, double *seconds, GError **error)
{
    static const char *const clocks[] = {"%H:%M:%S", "%H:%M", "%I:%M:%S %p",
                                         "%I:%M %p", "%I %p", NULL};
    g_autofree char *text = g_strdup(plain);
    g_autoptr(GTimeZone) zone = take_zone(&text, now);
    g_autoptr(GDateTime) now_there = g_date_time_to_timezone(now, zone);
    g_auto(GStrv) parts = groups_of("^(.*?)(?:(?<=\\d)[t_]|\\b)(" CLOCK ")\\b(.*)$", text);
    g_autofree char *words = parts ? g_strconcat(parts[1], " ", parts[3], NULL) : g_strdup(text);
    g_autofree char *split = replace(words, "^(\\d{4})(\\d\\d)(\\d\\d)\\b", "\\1-\\2-\\3");
    g_autofree char *day = replace(split, "[-/. ]+", "-");
    struct tm fields = {0};
    if (!read_day(parts && !*day ? "today" : day, now_there, &fields, error))
        return false;
    g_autofree char *clock = replace(parts ? parts[2] : "0:00", "\\.\\d+", "");
    const char *fraction = parts ? strchr(parts[2], '.') : NULL;
    g_autoptr(GDateTime) time = NULL;
    if (matches_format(clock, clocks, &fields))
        time = g_date_time_new(zone, fields.tm_year + FIRST_TM_YEAR, fields.tm_mon + 1,
                               fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec);
    if (!time)
        return fail(error, ERROR_USAGE, "is on no calendar or clock: there is no such time");
    *seconds = (double)g_date_time_to_unix(time) + (fraction ? g_ascii_strtod(fraction, NULL) : 0);
    return true;
}

static bool read_time(const char *text, int64_t now_ns, GTimeZone *zone, int64_t *time_ns,
                      GError **error)
{
    double seconds;
    if (read_age(text, &seconds)) {
        double age_ns = seconds * NS_PER_SECOND;
        *time_ns = age_ns < (double)now_ns ? now_ns - (int64_t)age_ns : 0;
    } else {
        g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now_ns / NS_PER_SECOND);
        g_autoptr(GDateTime) now = g_date_time_to_timezone(utc, zone);
        if (!read_epoch(text, &seconds) && !read_calendar(text, now, &seconds, error))
            return false;
        const int64_t last_second = INT64_MAX / NS_PER_SECOND - 1;
        double microseconds = CLAMP(seconds, 0, (double)last_second) * G_USEC_PER_SEC;
        *time_ns = llround(microseconds) * (NS_PER_SECOND / G_USEC_PER_SEC);
    }
    /* To a query, zero means that there is no bound. */
    *time_ns = MAX(*time_ns, 1);
    return true;
}

/*
 * In "14:00-15:00" the second time could be a zone's offset. It is one where programs write one:
 * after a space, after seconds, or in ISO form. Otherwise it ends a span, if it comes later.
 */
static bool read_span(const char *text, int64_t now_ns, GTimeZone *zone, int64_t ends_ns[2],
                      GError **error)
{
    g_auto(GStrv) span =
        groups_of("^(.*?(?<![\\d:+]))(" CLOCK ")( ?(?:-|–|\\.\\.|to) ?)(" CLOCK ")\\b(.*)$", text);
    g_autofree char *tail = span ? g_strconcat(span[3], span[4], NULL) : NULL;
    bool may_be_offset = span && g_regex_match_simple("^ ?" OFFSET "$", tail, G_REGEX_RAW, 0);
    if (!span || (may_be_offset && (*tail == ' ' || g_str_has_suffix(span[1], "t") ||
                                    strchr(span[2], ':') != strrchr(span[2], ':'))))
        return read_time(text, now_ns, zone, &ends_ns[0], error);
    g_autofree char *start = g_strconcat(span[1], span[2], span[5], NULL);
    g_autofree char *end = g_strconcat(span[1], span[4], span[5], NULL);
    if (!read_time(start, now_ns, zone, &ends_ns[0], error) ||
        !read_time(end, now_ns, zone, &ends_ns[1], error))
        return false;
    if (g_str_has_suffix(span[2], "m") != g_str_has_suffix(span[4], "m"))
        return fail(error, ERROR_USAGE, "is ambiguous; give am or pm with both times");
    if (ends_ns[1] > ends_ns[0])
        return true;
    return fail(error, ERROR_USAGE,
                "ends before it starts; give each end with its day, or write a zone as ' -0500'");
}

bool when_parse_span(const char *text, int64_t now_ns, GTimeZone *zone, int64_t *start_ns,
                     int64_t *end_ns, GError **error)
{
    /* To Grafana and others, a capital M is a month. */
    if (g_regex_match_simple("^[^0-9]*[0-9.]+ ?M\\b", text, G_REGEX_RAW, 0))
        return fail(error, ERROR_USAGE, "'%s' could be minutes or months; write min or mo", text);
    g_autoptr(GTimeZone) used = zone ? g_time_zone_ref(zone) : g_time_zone_new_local();
    g_autofree char *plain = plain_spelling(text);
    int64_t ends_ns[2] = {0};
    if (!read_span(plain, now_ns, used, ends_ns, error)) {
        g_prefix_error(error, "'%s' ", text);
        return false;
    }
    *start_ns = ends_ns[0];
    *end_ns = ends_ns[1];
    return true;
}

bool when_parse_in(const char *text, int64_t now_ns, GTimeZone *zone, int64_t *time_ns,
                   GError **error)
{
    int64_t end_ns;
    return when_parse_span(text, now_ns, zone, time_ns, &end_ns, error) &&
           (end_ns == 0 ||
            fail(error, ERROR_USAGE, "'%s' is a span, and one time is needed here", text));
}

bool when_parse(const char *text, int64_t now_ns, int64_t *time_ns, GError **error)
{
    return when_parse_in(text, now_ns, NULL, time_ns, error);
}

char *when_format_local(int64_t time_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ns / NS_PER_SECOND);
    return g_date_time_format(time, "%Y-%m-%d %H:%M:%S");
}

char *when_format_iso(int64_t time_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_ns / NS_PER_SECOND);
    return g_date_time_format(time, "%Y-%m-%dT%H:%M:%SZ");
}
