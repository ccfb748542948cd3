#include "cli/trace_options.h"
#include "trace/run/run_json.h"

const GOptionEntry *build_label_options(BuildLabels *labels)
{
    labels->entries[0] = (GOptionEntry){
        "build-type", 0, 0, G_OPTION_ARG_FILENAME, &labels->type, "Only runs of this type", "LABEL",
    };
    labels->entries[1] = (GOptionEntry){
        "build-range", 0, 0, G_OPTION_ARG_FILENAME, &labels->range, "Only runs of this range",
        "LABEL",
    };
    return labels->entries;
}

void build_labels_clear(BuildLabels *labels)
{
    g_free(labels->type);
    g_free(labels->range);
}

GPtrArray *cli_load_runs(Store *store, const char *experiment, const BuildLabels *labels,
                         GError **error)
{
    g_autoptr(GPtrArray) runs = experiment_load(store, experiment, error);
    if (!runs)
        return NULL;
    for (size_t i = runs->len; i-- > 0;) {
        if (!build_filter_takes(&(BuildFilter){labels->type, labels->range}, runs->pdata[i]))
            g_ptr_array_remove_index(runs, i);
    }
    if (runs->len > 0)
        return g_steal_pointer(&runs);
    set_error(error, ERROR_NOT_FOUND,
              "no run of '%s' has these labels; 'perfsmith trace show' lists its builds",
              experiment);
    return NULL;
}

void cli_print_records(Cli *cli, const GPtrArray *runs)
{
    bool is_json_lines = cli->is_json_lines;
    cli_print(cli, "%s", is_json_lines ? "" : "{\"runs\":[");
    for (size_t i = 0; i < runs->len; i++) {
        g_autofree char *record = trace_run_to_json(runs->pdata[i]);
        cli_print(cli, "%s%s", record, is_json_lines ? "\n" : i + 1 < runs->len ? "," : "");
    }
    cli_print(cli, "%s", is_json_lines ? "" : "]}\n");
}
