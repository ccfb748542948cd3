#include "trace/run/run.h"

#include "stats/series.h"

#include <math.h>
#include <stdlib.h>

enum { STRING_CHUNK_BYTES = 1024 };

TraceRun *trace_run_new(void)
{
    TraceRun *run = g_new(TraceRun, 1);
    *run = (TraceRun){
        .parameters = parameters_new(),
        .plain_seconds = NAN,
        .traced_seconds = NAN,
        .span_seconds = NAN,
        .probe_seconds = NAN,
        .traced_probe_seconds = NAN,
        .cpu_percent = series_new(),
        .core = -1,
        .functions = g_array_new(FALSE, FALSE, sizeof(CallFigures)),
        .segments = g_array_new(FALSE, FALSE, sizeof(Segment)),
        .strings = g_string_chunk_new(STRING_CHUNK_BYTES),
    };
    return run;
}

void trace_run_free(TraceRun *run)
{
    g_array_unref(run->parameters);
    g_array_unref(run->cpu_percent);
    g_array_unref(run->functions);
    g_array_unref(run->segments);
    g_string_chunk_free(run->strings);
    g_free(run);
}

const char *trace_run_keep(TraceRun *run, const char *text)
{
    return text ? g_string_chunk_insert_const(run->strings, text) : NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const CallFigures *)left)->name, ((const CallFigures *)right)->name);
}

void trace_run_set_functions(TraceRun *run, GArray *functions)
{
    g_array_sort(functions, compare_names);
    CallFigures *sum = NULL;
    for (size_t i = 0; i < functions->len; i++) {
        const CallFigures *function = &g_array_index(functions, CallFigures, i);
        if (!sum || compare_names(sum, function) != 0) {
            CallFigures empty = {.name = trace_run_keep(run, function->name)};
            g_array_append_val(run->functions, empty);
            sum = &g_array_index(run->functions, CallFigures, run->functions->len - 1);
        }
        if (!sum->binary || !function->is_library_call)
            sum->binary = trace_run_keep(run, function->binary);
        call_figures_add(sum, function);
    }
}

const CallFigures *trace_run_function(const TraceRun *run, const char *name)
{
    if (run->functions->len == 0)
        return NULL;
    return bsearch(&(CallFigures){.name = name}, run->functions->data, run->functions->len,
                   sizeof(CallFigures), compare_names);
}

double trace_run_overhead(const TraceRun *run)
{
    return 100 * (run->traced_seconds / run->plain_seconds - 1);
}

bool trace_build_equal(const TraceBuild *left, const TraceBuild *right)
{
    return g_strcmp0(left->type, right->type) == 0 && g_strcmp0(left->range, right->range) == 0 &&
           g_strcmp0(left->program, right->program) == 0;
}
