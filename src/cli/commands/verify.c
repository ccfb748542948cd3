#include "cli/cli.h"

#include "base/json.h"
#include "rewrite/check/check.h"

#include <inttypes.h>

static Table *list_faults(const CheckReport *report)
{
    Table *table = table_new((Column[]){{"function", "Function"},
                                        {"offset", "Offset"},
                                        {"address", NULL},
                                        {"rule", "Rule"},
                                        {"detail", "Detail"},
                                        {0}});
    for (size_t i = 0; i < report->faults->len; i++) {
        const CheckFault *fault = &g_array_index(report->faults, CheckFault, i);
        table_add_text(table, fault->name);
        if (fault->address) {
            table_add_uint(table, fault->address - fault->function);
            table_show_as(table, "%s0x%" PRIx64, fault->name ? "+" : "",
                          fault->address - fault->function);
            table_add_uint(table, fault->address);
        } else {
            table_add_null(table);
            table_add_null(table);
        }
        table_add_text(table, check_rule_name(fault->rule));
        table_add_text(table, fault->detail);
    }
    return table;
}

static void print_json(Cli *cli, const CheckReport *report, const Table *faults)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Json) json = json_new(text);
    json_begin_object(json, NULL);
    json_bool(json, "verified", report->faults->len == 0);
    json_uint(json, "functions", report->functions);
    json_uint(json, "instructions", report->instructions);
    json_uint(json, "entry_jumps", report->patches[PATCH_ENTRY_JUMP]);
    json_uint(json, "branches", report->patches[PATCH_BRANCH]);
    json_uint(json, "table_slots", report->patches[PATCH_TABLE_SLOT]);
    json_uint(json, "addresses", report->patches[PATCH_ADDRESS]);
    table_write_json(faults, json, "faults");
    json_end_object(json);
    cli_print(cli, "%s\n", text->str);
}

static int run(Cli *cli, GError **error)
{
    g_auto(CheckReport) report = {0};
    if (!cli_parse(cli, error, NULL) ||
        !check_files(cli->arguments[0], cli->arguments[1], &report, error))
        return CLI_ERROR;
    g_autoptr(Table) faults = list_faults(&report);
    if (cli->format == FORMAT_JSON)
        print_json(cli, &report, faults);
    else if (cli->format == FORMAT_CSV || report.faults->len > 0)
        cli_print_table(cli, faults, "faults");
    else
        cli_print(cli,
                  "Verified: %" PRIu64 " instructions in %" PRIu64 " moved functions.\n"
                  "Patches: %" PRIu64 " entry jumps, %" PRIu64 " branches, %" PRIu64
                  " table slots and %" PRIu64 " addresses.\n",
                  report.instructions, report.functions, report.patches[PATCH_ENTRY_JUMP],
                  report.patches[PATCH_BRANCH], report.patches[PATCH_TABLE_SLOT],
                  report.patches[PATCH_ADDRESS]);
    return report.faults->len == 0 ? EXIT_DONE : EXIT_ANSWER_IS_NO;
}

static const Command command = {
    .name = "verify",
    .usage = "ORIGINAL REWRITTEN",
    .summary = "Check that a rewritten file does what its original does, on every path",
    .description = "It runs neither file. The exit status is 3 when a rule is broken.",
    .min_operands = 2,
    .max_operands = 2,
    .takes_format = true,
    .run = run,
};
REGISTER_COMMAND(command);
