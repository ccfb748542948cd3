#include "web/route.h"

#include "base/clock.h"
#include "base/when.h"

const char *request_text(const Request *request, const char *name)
{
    const char *text = g_hash_table_lookup(request->parameters, name);
    return text && *text ? text : NULL;
}

bool request_flag(const Request *request, const char *name)
{
    const char *text = request_text(request, name);
    return text && !g_str_equal(text, "0") && g_ascii_strcasecmp(text, "false") != 0;
}

bool request_number(const Request *request, const char *name, uint64_t most, uint64_t *number,
                    GError **error)
{
    const char *text = request_text(request, name);
    return !text || g_ascii_string_to_unsigned(text, 10, 0, most, number, NULL) ||
           fail(error, ERROR_USAGE, "%s takes a number up to %" G_GUINT64_FORMAT ", not '%s'", name,
                most, text);
}

bool request_limit(const Request *request, uint64_t most, uint64_t *limit, GError **error)
{
    if (!request_number(request, "limit", most, limit, error))
        return false;
    *limit = *limit ? *limit : most;
    return true;
}

/* Without the zone's rules, the offset that it has now is still better than our own zone. */
static GTimeZone *zone_of(const Request *request, GError **error)
{
    const char *name = request_text(request, "zone");
    const char *offset = request_text(request, "zone_offset");
    if (!name)
        return g_time_zone_new_local();
    /* GLib would read any other text as a file's path. */
    bool is_name = g_regex_match_simple("^[\\w+-][\\w+:/-]*$", name, 0, 0);
    GTimeZone *zone = is_name ? g_time_zone_new_identifier(name) : NULL;
    if (!zone && offset && g_regex_match_simple("^[+-]\\d\\d:\\d\\d$", offset, 0, 0))
        zone = g_time_zone_new_identifier(offset);
    if (!zone)
        set_error(error, ERROR_USAGE, "zone takes a name such as Europe/Paris, not '%s'", name);
    return zone;
}

/* Alone, `since` may be a whole span. */
static bool parse_range(const Request *request, const char *since, const char *until,
                        HistoryQuery *query, GError **error)
{
    g_autoptr(GTimeZone) zone = zone_of(request, error);
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (!zone)
        return false;
    if (!until)
        return when_parse_span(since, now_ns, zone, &query->since_ns, &query->until_ns, error);
    if ((since && !when_parse_in(since, now_ns, zone, &query->since_ns, error)) ||
        !when_parse_in(until, now_ns, zone, &query->until_ns, error))
        return false;
    return query->since_ns < query->until_ns ||
           fail(error, ERROR_USAGE, "the range ends before it starts");
}

bool request_history_query(const Request *request, const char *prefix, HistoryQuery *query,
                           GError **error)
{
    *query = (HistoryQuery){
        .host = request_text(request, "host"),
        .service = request_text(request, "service"),
    };
    g_autofree char *since_name = g_strconcat(prefix, "since", NULL);
    g_autofree char *until_name = g_strconcat(prefix, "until", NULL);
    const char *since = request_text(request, since_name);
    const char *until = request_text(request, until_name);
    return (!since && !until) || parse_range(request, since, until, query, error);
}

Store *request_store(Request *request, GError **error)
{
    if (request->site->options.profile)
        set_error(error, ERROR_NOT_FOUND, "this shows one file; 'perfsmith serve' shows the store");
    else if (!request->store)
        request->store = store_open_read_only(request->site->options.store, error);
    return request->store;
}

bool request_answer_rows(Request *request, const char *key, Table *table)
{
    if (!table)
        return false;
    json_begin_object(request->json, NULL);
    table_write_json(table, request->json, key);
    json_end_object(request->json);
    table_free(table);
    return true;
}

void request_write_left_out(Request *request, size_t left_out)
{
    json_uint(request->json, "left_out", left_out);
    request->is_cut = left_out > 0;
}
