#include "profile/calls.h"

#include "base/cursor.h"
#include "base/put.h"

/* The layout is in docs/recording-format.md. */
enum { PART_VERSION = 1, FLAG_LIBRARY_CALL = 1 };

void call_figures_add(CallFigures *into, const CallFigures *from)
{
    if (from->calls == 0)
        return;
    into->self_min = into->calls ? MIN(into->self_min, from->self_min) : from->self_min;
    into->is_library_call = from->is_library_call && (into->is_library_call || !into->calls);
    into->self_max = MAX(into->self_max, from->self_max);
    into->calls = saturating_add(into->calls, from->calls);
    into->waiting = saturating_add(into->waiting, from->waiting);
    into->total = saturating_add(into->total, from->total);
    into->self = saturating_add(into->self, from->self);
}

void profile_set_calls(Profile *profile, const CallFigures *functions, size_t count)
{
    GByteArray *out = g_byte_array_new();
    put_u64(out, PART_VERSION);
    for (size_t i = 0; i < count; i++) {
        const CallFigures *function = &functions[i];
        put_string(out, function->binary);
        put_string(out, function->name);
        put_u64(out, function->calls);
        put_u64(out, function->total);
        put_u64(out, function->self);
        put_u64(out, function->self_min);
        put_u64(out, function->self_max);
        put_u64(out, function->waiting);
        put_u64(out, function->is_library_call ? FLAG_LIBRARY_CALL : 0);
    }
    g_autoptr(GBytes) part = g_byte_array_free_to_bytes(out);
    profile_set_part(profile, CALLS_PART, part);
}

GArray *profile_calls(const Profile *profile)
{
    GBytes *part = profile_part(profile, CALLS_PART);
    if (!part)
        return NULL;
    Cursor cursor = cursor_over(g_bytes_get_data(part, NULL), g_bytes_get_size(part));
    cursor.swap = G_BYTE_ORDER == G_BIG_ENDIAN;
    if (cursor_u64(&cursor) != PART_VERSION)
        return NULL;
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(CallFigures));
    while (cursor_left(&cursor) > 0) {
        CallFigures function;
        function.binary = cursor_string(&cursor);
        function.name = cursor_string(&cursor);
        function.calls = cursor_u64(&cursor);
        function.total = cursor_u64(&cursor);
        function.self = cursor_u64(&cursor);
        function.self_min = cursor_u64(&cursor);
        function.self_max = cursor_u64(&cursor);
        function.waiting = cursor_u64(&cursor);
        function.is_library_call = cursor_u64(&cursor) & FLAG_LIBRARY_CALL;
        g_array_append_val(functions, function);
    }
    return cursor.failed ? NULL : g_steal_pointer(&functions);
}
