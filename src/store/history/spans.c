#include "store/history/spans.h"

#include "base/order.h"

#include <inttypes.h>

#define FACT_SPANS "recorded spans"

/* Each window's start is read from the clock anew, and samples wait in the kernel in between. */
enum { LONGEST_SEAM_NS = 50 * 1000 * 1000 };

GArray *spans_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Span));
}

void spans_add_profile(GArray *spans, const Profile *profile)
{
    const char *fact = profile_fact(profile, FACT_SPANS);
    if (!fact) {
        Span whole = {MAX(profile->start_ns, 0)};
        whole.to = whole.from + CLAMP(profile->duration_ns, 0, INT64_MAX - whole.from);
        g_array_append_val(spans, whole);
        return;
    }
    g_auto(GStrv) times = g_strsplit_set(fact, "- ", -1);
    for (char **time = times; time[0] && time[1]; time += 2) {
        Span span = {g_ascii_strtoll(time[0], NULL, 10), g_ascii_strtoll(time[1], NULL, 10)};
        if (span.from >= 0 && span.from < span.to)
            g_array_append_val(spans, span);
    }
}

DEFINE_ASCENDING(compare_starts, Span, from)

void spans_join(GArray *spans)
{
    g_array_sort(spans, compare_starts);
    Span *all = (Span *)spans->data;
    size_t kept = 0;
    for (size_t i = 0; i < spans->len; i++) {
        if (kept > 0 && all[i].from - all[kept - 1].to <= LONGEST_SEAM_NS)
            all[kept - 1].to = MAX(all[kept - 1].to, all[i].to);
        else
            all[kept++] = all[i];
    }
    g_array_set_size(spans, kept);
}

void spans_keep_in(const GArray *spans, Profile *hour)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        g_string_append_printf(text, "%s%" PRId64 "-%" PRId64, i ? " " : "", span->from, span->to);
    }
    if (spans->len > 1)
        profile_set_fact(hour, FACT_SPANS, text->str);
}

int64_t spans_cover(const GArray *spans, Span within)
{
    int64_t covered = 0;
    for (size_t i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        covered += MAX(MIN(span->to, within.to) - MAX(span->from, within.from), 0);
    }
    return covered;
}
