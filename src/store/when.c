#include "store/when.h"

#include "base/clock.h"

enum { SECONDS_PER_MINUTE = 60, SECONDS_PER_HOUR = 3600, SECONDS_PER_DAY = 86400 };
enum { DAYS_PER_WEEK = 7, MONTHS_PER_YEAR = 12, NOON = 12, SHORTEST_NAME = 3 };
enum { LAST_YEAR = 2200, NS_PER_MICROSECOND = 1000 };

static const char *const MONTHS[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const WEEKDAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};

static const struct {
    const char *spellings;
    int64_t seconds;
} UNITS[] = {
    {" s sec secs second seconds ", 1},
    {" m min mins minute minutes ", SECONDS_PER_MINUTE},
    {" h hr hrs hour hours ", SECONDS_PER_HOUR},
    {" d day days ", SECONDS_PER_DAY},
    {" w wk wks week weeks ", 7 * SECONDS_PER_DAY},
    {" mo month months ", 30 * SECONDS_PER_DAY},
    {" y yr yrs year years ", 365 * SECONDS_PER_DAY},
};

/* The text is in lower case, and each part that is understood is cut out of it. */
typedef struct {
    const char *typed;
    GString *rest;
    GDateTime *now;
    GTimeZone *zone;
    int year, month, day; /* zero: not given */
    int hour, minute;
    double second;
    bool has_time;
} Reading;

static void reading_clear(Reading *reading)
{
    g_string_free(reading->rest, TRUE);
    g_date_time_unref(reading->now);
    g_time_zone_unref(reading->zone);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* Cuts out the first match, and returns it and its groups; one that took no part is empty. */
static GStrv take(Reading *reading, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, reading->rest->str, 0, &match))
        return NULL;
    g_autoptr(GStrvBuilder) groups = g_strv_builder_new();
    for (int i = 0; i <= g_regex_get_capture_count(regex); i++) {
        g_autofree char *group = g_match_info_fetch(match, i);
        g_strv_builder_add(groups, group ? group : "");
    }
    int start, end;
    g_match_info_fetch_pos(match, 0, &start, &end);
    memset(reading->rest->str + start, ' ', end - start);
    return g_strv_builder_end(groups);
}

static bool skip(Reading *reading, const char *pattern)
{
    g_auto(GStrv) groups = take(reading, pattern);
    return groups != NULL;
}

static int number(const char *digits)
{
    return (int)g_ascii_strtoll(digits, NULL, 10);
}

static bool is_used_up(const Reading *reading)
{
    return reading->rest->str[strspn(reading->rest->str, " \t\r\n,.")] == '\0';
}

static bool fail_unknown(const Reading *reading, GError **error)
{
    return fail(error, ERROR_USAGE,
                "'%s' is not a time; write one like 2h, '3 days ago', yesterday or "
                "'2026-03-01 14:00'",
                reading->typed);
}

static int64_t unit_seconds(const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        if (strstr(UNITS[i].spellings, spaced))
            return UNITS[i].seconds;
    }
    return 0;
}

/* "2h", "1h 30m", "3 days ago", "now-2h", "last week". Negative if the text is something else. */
static double read_age(Reading *reading)
{
    bool is_now = skip(reading, "^\\s*now\\b");
    skip(reading, "^\\s*-");
    skip(reading, "\\bago\\s*$");
    double age = is_now ? 0 : -1;
    while (!is_used_up(reading)) {
        g_auto(GStrv) part = take(
            reading,
            "^[\\s,]*(?:and )?(?:(?:last |past )?(\\d*\\.?\\d+)|an? |last |past )\\s*([a-z]+)");
        int64_t unit = part ? unit_seconds(part[2]) : 0;
        if (unit == 0)
            return -1;
        age = MAX(age, 0) + (*part[1] ? g_ascii_strtod(part[1], NULL) : 1) * (double)unit;
    }
    return age;
}

static void set_zone(Reading *reading, const char *sign, const char *hours, const char *minutes)
{
    int offset = number(hours) * SECONDS_PER_HOUR + number(minutes) * SECONDS_PER_MINUTE;
    g_time_zone_unref(reading->zone);
    reading->zone = g_time_zone_new_offset(*sign == '-' ? -offset : offset);
}

#define OFFSET "([-+])([01]?\\d)(?::?([0-5]\\d))?(?!\\d)"

/* False for an hour that does not go with am or pm. */
static bool read_clock(Reading *reading)
{
    g_auto(GStrv) clock =
        take(reading, "(?:(?<=\\d)[t_]|\\bat |\\b)(\\d\\d?)(?=:\\d|\\s*[ap]\\.?m\\b)(?::(\\d\\d))?"
                      "(?::(\\d\\d(?:[.,]\\d+)?))?\\s*(?:([ap])\\.?m\\b\\.?)?\\s*"
                      "(z\\b|(?:utc|gmt)?\\s*" OFFSET ")?");
    if (!clock)
        clock = take(reading, "(?<=\\d{8})t(\\d\\d)(\\d\\d)(\\d\\d)?()(z\\b|" OFFSET ")?");
    if (skip(reading, "\\b(utc|gmt)\\b") && !(clock && *clock[5]))
        set_zone(reading, "+", "0", "0");
    if (!clock) {
        reading->hour = skip(reading, "\\b(at )?noon\\b") ? NOON : 0;
        reading->has_time = reading->hour == NOON || skip(reading, "\\b(at )?midnight\\b");
        return true;
    }
    reading->has_time = true;
    reading->hour = number(clock[1]);
    reading->minute = number(clock[2]);
    reading->second = g_ascii_strtod(g_strdelimit(clock[3], ",", '.'), NULL);
    if (*clock[5])
        set_zone(reading, clock[6], clock[7], clock[8]);
    if (!*clock[4])
        return true;
    bool is_valid = reading->hour >= 1 && reading->hour <= NOON;
    reading->hour = reading->hour % NOON + (*clock[4] == 'p' ? NOON : 0);
    return is_valid;
}

/* Cuts out one of the names, whole or shortened, and returns its number from 1, or 0. */
static int take_name(Reading *reading, const char *const *names)
{
    for (int i = 0; names[i]; i++) {
        for (int length = (int)strlen(names[i]); length >= SHORTEST_NAME; length--) {
            g_autofree char *word = g_strndup(names[i], length);
            g_autofree char *pattern = g_strdup_printf("[-/]?(?<![a-z])%s(?![a-z])[-/]?", word);
            if (strstr(reading->rest->str, word) && skip(reading, pattern))
                return i + 1;
        }
    }
    return 0;
}

static void set_days_back(Reading *reading, int days)
{
    g_autoptr(GDateTime) here = g_date_time_to_timezone(reading->now, reading->zone);
    g_autoptr(GDateTime) then = g_date_time_add_days(here, -days);
    g_date_time_get_ymd(then, &reading->year, &reading->month, &reading->day);
}

/* "1 March 2026", "Mar 1st". Without a year it is the latest such day. */
static void read_named_date(Reading *reading, int month)
{
    g_auto(GStrv) year = take(reading, "\\b\\d{4}\\b");
    g_auto(GStrv) day = take(reading, "\\b(\\d\\d?)(?:st|nd|rd|th)?\\b( of\\b)?");
    set_days_back(reading, 0);
    int day_number = day ? number(day[1]) : 1;
    bool is_ahead =
        month > reading->month || (month == reading->month && day_number > reading->day);
    reading->year = year ? number(year[0]) : reading->year - is_ahead;
    reading->month = month;
    reading->day = day_number;
}

/* Day and month in either order are taken only where there is one way to read them. */
static bool read_year_last(Reading *reading, GStrv date, GError **error)
{
    int first = number(date[1]);
    int second = number(date[2]);
    reading->year = number(date[3]);
    if (first != second && first <= MONTHS_PER_YEAR && second <= MONTHS_PER_YEAR)
        return fail(error, ERROR_USAGE, "'%s' is ambiguous; write %d-%02d-%02d or %d-%02d-%02d",
                    reading->typed, reading->year, second, first, reading->year, first, second);
    reading->month = MIN(first, second);
    reading->day = MAX(first, second);
    return true;
}

static bool read_numeric_date(Reading *reading, GError **error)
{
    g_auto(GStrv) date = take(reading, "\\b(\\d{4})[-/.](\\d\\d?)(?:[-/.](\\d\\d?))?\\b");
    if (!date)
        date = take(reading, "\\b(\\d{4})(\\d\\d)(\\d\\d)\\b");
    if (date) {
        reading->year = number(date[1]);
        reading->month = number(date[2]);
        reading->day = *date[3] ? number(date[3]) : 1;
        return true;
    }
    date = take(reading, "\\b(\\d\\d?)[-/.](\\d\\d?)[-/.](\\d{4})\\b");
    if (date)
        return read_year_last(reading, date, error);
    return !skip(reading, "\\d[-/.]\\d") ||
           fail(error, ERROR_USAGE, "'%s' is ambiguous; write the date as YEAR-MONTH-DAY",
                reading->typed);
}

static bool read_date(Reading *reading, GError **error)
{
    int weekday = take_name(reading, WEEKDAYS);
    int month = take_name(reading, MONTHS);
    if (month > 0) {
        read_named_date(reading, month);
    } else if (skip(reading, "\\byesterday\\b")) {
        set_days_back(reading, 1);
    } else if (skip(reading, "\\btomorrow\\b")) {
        set_days_back(reading, -1);
    } else if (!read_numeric_date(reading, error)) {
        return false;
    } else if (reading->year == 0 && weekday > 0) {
        int back =
            (g_date_time_get_day_of_week(reading->now) - weekday + DAYS_PER_WEEK) % DAYS_PER_WEEK;
        set_days_back(reading, skip(reading, "\\blast\\b") && back == 0 ? DAYS_PER_WEEK : back);
    } else if (reading->year == 0 && (skip(reading, "\\btoday\\b") || reading->has_time)) {
        set_days_back(reading, 0);
    }
    return true;
}

static bool read_calendar(Reading *reading, int64_t *time_ns, GError **error)
{
    bool clock_is_valid = read_clock(reading);
    if (!read_date(reading, error))
        return false;
    /* `date` prints the local zone's name. Any other name may mean several zones. */
    g_autofree char *zone =
        g_ascii_strdown(g_date_time_get_timezone_abbreviation(reading->now), -1);
    g_string_replace(reading->rest, zone, " ", 1);
    if (reading->year == 0 || !is_used_up(reading))
        return fail_unknown(reading, error);
    g_autoptr(GDateTime) time =
        g_date_time_new(reading->zone, reading->year, reading->month, reading->day, reading->hour,
                        reading->minute, reading->second);
    if (!time || !clock_is_valid)
        return fail(error, ERROR_USAGE, "there is no such time as '%s'", reading->typed);
    int64_t seconds = reading->year > LAST_YEAR ? INT64_MAX / NS_PER_SECOND - 1
                                                : MAX(g_date_time_to_unix(time), 0);
    *time_ns = seconds * NS_PER_SECOND + g_date_time_get_microsecond(time) * NS_PER_MICROSECOND;
    return true;
}

/* Seconds since 1970, or milliseconds as Grafana has them. */
static bool read_epoch(Reading *reading, int64_t *time_ns)
{
    g_auto(GStrv) stamp = take(reading, "^\\s*(?:@(\\d{1,10})|(\\d{9,10}))(\\.\\d+)?\\s*$");
    if (!stamp)
        stamp = take(reading, "^\\s*@?(\\d{10})()(\\d{3})\\s*$");
    if (!stamp)
        return false;
    g_autofree char *fraction = g_strconcat(strchr(stamp[3], '.') ? "0" : "0.", stamp[3], NULL);
    int64_t seconds = g_ascii_strtoll(*stamp[1] ? stamp[1] : stamp[2], NULL, 10);
    *time_ns = MIN(seconds, INT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND +
               (int64_t)(g_ascii_strtod(fraction, NULL) * NS_PER_SECOND);
    return true;
}

static bool read_time(Reading *reading, int64_t now_ns, int64_t *time_ns, GError **error)
{
    g_autofree char *whole = g_strdup(reading->rest->str);
    if (read_epoch(reading, time_ns))
        return true;
    double age_ns = read_age(reading) * NS_PER_SECOND;
    if (age_ns >= 0) {
        *time_ns = age_ns < (double)now_ns ? now_ns - (int64_t)age_ns : 0;
        return true;
    }
    g_string_assign(reading->rest, whole);
    return read_calendar(reading, time_ns, error);
}

bool when_parse_in(const char *text, int64_t now_ns, GTimeZone *zone, int64_t *time_ns,
                   GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(now_ns / NS_PER_SECOND);
    g_auto(Reading) reading = {
        .typed = text,
        .rest = g_string_ascii_down(g_string_new(text)),
        .now = g_date_time_to_timezone(now, zone),
        .zone = g_time_zone_ref(zone),
    };
    /* Spaces that calendars and spreadsheets put into a time. */
    g_string_replace(reading.rest, "\u00a0", " ", 0);
    g_string_replace(reading.rest, "\u202f", " ", 0);
    if (!read_time(&reading, now_ns, time_ns, error))
        return false;
    /* To a query, zero means that there is no bound. */
    *time_ns = MAX(*time_ns, 1);
    return true;
}

bool when_parse(const char *text, int64_t now_ns, int64_t *time_ns, GError **error)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    return when_parse_in(text, now_ns, local, time_ns, error);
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
