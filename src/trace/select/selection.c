#include "trace/select/selection.h"

#include "store/experiments.h"
#include "trace/inputs/document.h"
#include "trace/run/experiment.h"

#define DOCUMENT_NAME "selection"
/* uftrace takes a name with one of these for a regular expression. */
#define REGEX_CHARACTERS ".?*+-^$|()[]{}"

enum { DOCUMENT_VERSION = 1 };

static void clear_function(void *function)
{
    g_free(((SelectedFunction *)function)->name);
    g_free(((SelectedFunction *)function)->library);
}

static void clear_point(void *point)
{
    g_free(((ModelPoint *)point)->input);
}

Selection *selection_new(void)
{
    Selection *selection = g_new0(Selection, 1);
    selection->functions = g_array_new(FALSE, FALSE, sizeof(SelectedFunction));
    g_array_set_clear_func(selection->functions, clear_function);
    selection->points = g_array_new(FALSE, FALSE, sizeof(ModelPoint));
    g_array_set_clear_func(selection->points, clear_point);
    return selection;
}

void selection_free(Selection *selection)
{
    g_array_unref(selection->functions);
    g_array_unref(selection->points);
    g_free(selection->size_parameter);
    g_free(selection);
}

static char *patch_pattern(const SelectedFunction *function)
{
    bool is_regex = strpbrk(function->name, REGEX_CHARACTERS) != NULL;
    GString *pattern = g_string_new(is_regex ? "^" : "");
    for (const char *at = function->name; *at; at++) {
        if (*at != '-' && strchr(REGEX_CHARACTERS, *at))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *at);
    }
    g_string_append(pattern, is_regex ? "$" : "");
    if (function->library)
        g_string_append_printf(pattern, "@%s", function->library);
    return g_string_free(pattern, FALSE);
}

GStrv selection_flags(const Selection *selection)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    g_strv_builder_add(flags, "--no-libcall");
    for (size_t i = 0; i < selection->functions->len; i++) {
        g_autofree char *pattern =
            patch_pattern(&g_array_index(selection->functions, SelectedFunction, i));
        g_strv_builder_add_many(flags, "-P", pattern, NULL);
    }
    return g_strv_builder_end(flags);
}

double selection_predict(const Selection *selection, const GPtrArray *runs)
{
    double seconds = selection->intercept_seconds;
    for (size_t i = 0; i < selection->functions->len; i++) {
        const SelectedFunction *term = &g_array_index(selection->functions, SelectedFunction, i);
        seconds += term->seconds_per_call * runs_figure(runs, term->name, FIGURE_CALLS);
    }
    return seconds;
}

static void write_functions(const Selection *selection, Json *json)
{
    json_begin_array(json, "functions");
    for (size_t i = 0; i < selection->functions->len; i++) {
        const SelectedFunction *function =
            &g_array_index(selection->functions, SelectedFunction, i);
        json_begin_object(json, NULL);
        json_string(json, "name", function->name);
        json_string(json, "library", function->library);
        json_double(json, "calls", function->calls);
        json_double(json, "spread_seconds", function->spread_seconds);
        json_double(json, "overhead_percent", function->overhead_percent);
        json_double(json, "seconds_per_call", function->seconds_per_call);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_model(const Selection *selection, Json *json)
{
    json_begin_object(json, "model");
    json_double(json, "intercept_seconds", selection->intercept_seconds);
    json_double(json, "r_squared", selection->r_squared);
    json_double(json, "error_percent", selection->error_percent);
    json_string(json, "size_parameter", selection->size_parameter);
    json_double(json, "size_r_squared", selection->size_r_squared);
    json_begin_array(json, "points");
    for (size_t i = 0; i < selection->points->len; i++) {
        const ModelPoint *point = &g_array_index(selection->points, ModelPoint, i);
        json_begin_object(json, NULL);
        json_string(json, "input", point->input);
        json_double(json, "measured_seconds", point->measured_seconds);
        json_double(json, "predicted_seconds", point->predicted_seconds);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void selection_write_json(const Selection *selection, Json *json, const char *key)
{
    json_begin_object(json, key);
    json_int(json, "version", DOCUMENT_VERSION);
    g_auto(GStrv) flags = selection_flags(selection);
    json_begin_array(json, "flags");
    for (char **flag = flags; *flag; flag++)
        json_string(json, NULL, *flag);
    json_end_array(json);
    json_double(json, "allowed_overhead_percent", selection->budget_percent);
    json_double(json, "overhead_percent", selection->overhead_percent);
    json_double(json, "call_seconds", selection->call_seconds);
    json_double(json, "startup_seconds", selection->startup_seconds);
    json_double(json, "full_overhead_percent", selection->full_overhead_percent);
    json_double(json, "size_ratio", selection->size_ratio);
    write_functions(selection, json);
    write_model(selection, json);
    json_end_object(json);
}

bool selection_save(const Selection *selection, Store *store, const char *experiment,
                    GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Json) json = json_new(text);
    selection_write_json(selection, json, NULL);
    return store_put_document(store, experiment, DOCUMENT_NAME, text->str, error);
}

static void read_functions(Selection *selection, Document *array)
{
    for (size_t i = 0; array && i < array->u.array.len; i++) {
        Document *object = array->u.array.values[i];
        if (!document_text(object, "name"))
            continue;
        SelectedFunction function = {
            .name = g_strdup(document_text(object, "name")),
            .library = g_strdup(document_text(object, "library")),
            .calls = document_number(object, "calls"),
            .spread_seconds = document_number(object, "spread_seconds"),
            .overhead_percent = document_number(object, "overhead_percent"),
            .seconds_per_call = document_number(object, "seconds_per_call"),
        };
        g_array_append_val(selection->functions, function);
    }
}

static void read_model(Selection *selection, Document *model)
{
    selection->intercept_seconds = document_number(model, "intercept_seconds");
    selection->r_squared = document_number(model, "r_squared");
    selection->error_percent = document_number(model, "error_percent");
    selection->size_parameter = g_strdup(document_text(model, "size_parameter"));
    selection->size_r_squared = document_number(model, "size_r_squared");
    Document *array = document_member(model, "points", yajl_t_array);
    for (size_t i = 0; array && i < array->u.array.len; i++) {
        Document *object = array->u.array.values[i];
        ModelPoint point = {
            .input = g_strdup(document_text(object, "input")),
            .measured_seconds = document_number(object, "measured_seconds"),
            .predicted_seconds = document_number(object, "predicted_seconds"),
        };
        g_array_append_val(selection->points, point);
    }
}

Selection *selection_load(Store *store, const char *experiment, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = store_get_document(store, experiment, DOCUMENT_NAME, &cause);
    if (error_is(cause, ERROR_NOT_FOUND))
        set_error(error, ERROR_NOT_FOUND,
                  "experiment '%s' has no selection; make one with 'perfsmith trace select'",
                  experiment);
    else if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    g_autoptr(Document) document =
        text ? document_parse(text, DOCUMENT_VERSION, "the selection", error) : NULL;
    if (!document)
        return NULL;
    Selection *selection = selection_new();
    selection->budget_percent = document_number(document, "allowed_overhead_percent");
    selection->overhead_percent = document_number(document, "overhead_percent");
    selection->call_seconds = document_number(document, "call_seconds");
    selection->startup_seconds = document_number(document, "startup_seconds");
    selection->full_overhead_percent = document_number(document, "full_overhead_percent");
    selection->size_ratio = document_number(document, "size_ratio");
    read_functions(selection, document_member(document, "functions", yajl_t_array));
    read_model(selection, document_member(document, "model", yajl_t_object));
    return selection;
}
