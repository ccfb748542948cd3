#include "trial/meter.h"

#include "trial/figure.h"

#include <math.h>

/* Figures stand at the end of a report. */
enum { READ_BYTES = 1 << 20 };
#define LARGEST_RATIO 1000.0

struct Meter {
    const MeterOptions *options;
    GRegex *decisive; /* or NULL */
    GPtrArray *guards;
};

static bool add_guards(Meter *meter, GError **error)
{
    for (char *const *guard = meter->options->guards; guard && *guard; guard++) {
        if (meter->guards->len == MOST_GUARDS)
            return fail(error, ERROR_USAGE, "there can be at most %d guards", MOST_GUARDS);
        GRegex *pattern = figure_pattern_new(*guard, error);
        if (!pattern)
            return false;
        g_ptr_array_add(meter->guards, pattern);
    }
    return true;
}

Meter *meter_new(const MeterOptions *options, GError **error)
{
    if (options->maximize && options->minimize) {
        set_error(error, ERROR_USAGE,
                  "one figure decides: give --maximize or --minimize, and the other as --guard");
        return NULL;
    }
    g_autoptr(Meter) meter = g_new(Meter, 1);
    *meter = (Meter){options, NULL, g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref)};
    const char *decisive = options->maximize ? options->maximize : options->minimize;
    if ((decisive && !(meter->decisive = figure_pattern_new(decisive, error))) ||
        !add_guards(meter, error))
        return NULL;
    return g_steal_pointer(&meter);
}

void meter_free(Meter *meter)
{
    g_clear_pointer(&meter->decisive, g_regex_unref);
    g_ptr_array_unref(meter->guards);
    g_free(meter);
}

/* Without colours, and with plain line ends. */
static char *printed_text(const Trial *trial)
{
    g_autofree char *output = output_tail(trial->output, READ_BYTES);
    g_autofree char *errors = output_tail(trial->errors, READ_BYTES);
    g_autofree char *both = g_strjoin("\n", output, errors, NULL);
    g_autoptr(GRegex) noise = g_regex_new("\\e\\[[\\d;]*m|\\r(?=\\n)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(noise, both, -1, 0, "", 0, NULL);
}

static Figure take(const GRegex *pattern, const char *text, bool more_is_better, Reading *reading)
{
    Figure figure = {figure_read(pattern, text), more_is_better};
    if (isnan(figure.value) && !reading->missing)
        reading->missing = g_regex_get_pattern(pattern);
    return figure;
}

Reading meter_read(const Meter *meter, const Run *run)
{
    g_autofree char *text = printed_text(run->trial);
    Reading reading = {.decisive = {NAN}, .guard_count = meter->guards->len};
    reading.has_report = load_report_parse(text, &reading.report);
    if (meter->decisive)
        reading.decisive = take(meter->decisive, text, meter->options->maximize != NULL, &reading);
    else if (reading.has_report)
        reading.decisive = (Figure){reading.report.throughput, true};
    for (size_t i = 0; i < meter->guards->len; i++) {
        const GRegex *guard = meter->guards->pdata[i];
        reading.guards[i] = take(guard, text, figure_is_rate(guard, text), &reading);
    }
    return reading;
}

bool meter_reads_line(const Meter *meter, const char *line)
{
    for (size_t i = 0; i < meter->guards->len; i++) {
        if (g_regex_match(meter->guards->pdata[i], line, 0, NULL))
            return true;
    }
    return meter->decisive && g_regex_match(meter->decisive, line, 0, NULL);
}

double figure_ratio(Figure base, Figure challenger)
{
    if (base.value == challenger.value)
        return 1;
    double ratio =
        base.more_is_better ? challenger.value / base.value : base.value / challenger.value;
    return CLAMP(ratio, 1 / LARGEST_RATIO, LARGEST_RATIO);
}
