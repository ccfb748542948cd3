#include "views/cells.h"

#include "base/clock.h"
#include "base/when.h"
#include "profile/quantity.h"

#include <math.h>

void table_add_time(Table *table, int64_t time_ns)
{
    if (time_ns == 0) {
        table_add_null(table);
        return;
    }
    g_autofree char *exact = when_format_iso(time_ns);
    g_autofree char *local = when_format_local(time_ns);
    table_add_text(table, exact);
    table_show_as(table, "%s", local);
}

void json_time(Json *json, const char *key, int64_t time_ns)
{
    g_autofree char *exact = time_ns ? when_format_iso(time_ns) : NULL;
    json_string(json, key, exact);
}

void table_add_seconds(Table *table, double seconds)
{
    table_add_number(table, seconds);
    if (isfinite(seconds))
        table_show_as(table, "%s%s", seconds < 0 ? "-" : "",
                      quantity_text(llround(fabs(seconds) * NS_PER_SECOND), "nanoseconds").text);
}

void table_add_amount(Table *table, uint64_t value, const char *unit)
{
    table_add_uint(table, value);
    table_show_as(table, "%s", quantity_text(value, unit).text);
}

void table_add_percent(Table *table, double percent)
{
    table_add_number(table, percent);
    if (isfinite(percent))
        table_show_as(table, "%.1f%%", percent);
}

void table_add_id(Table *table, int64_t id)
{
    if (id > 0)
        table_add_int(table, id);
    else
        table_add_null(table);
}
