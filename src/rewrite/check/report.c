#include "rewrite/check/report.h"

#include <inttypes.h>

const char *check_rule_name(CheckRule rule)
{
    static const char *const names[] = {
        [CHECK_HEADERS] = "headers",
        [CHECK_UNLISTED_CHANGE] = "unlisted-change",
        [CHECK_INSTRUCTION] = "instruction",
        [CHECK_BRANCH_TARGET] = "branch-target",
        [CHECK_CALL_TARGET] = "call-target",
        [CHECK_TABLE_SLOT] = "table-slot",
        [CHECK_ADDRESS] = "address",
        [CHECK_ENTRY_JUMP] = "entry-jump",
        [CHECK_LANDING_PAD] = "landing-pad",
        [CHECK_ACTIONS] = "actions",
        [CHECK_TERMINATES] = "terminates",
        [CHECK_UNWIND_RULES] = "unwind-rules",
        [CHECK_PROBE] = "probe",
        [CHECK_ORIGIN] = "origin",
    };
    return names[rule];
}

static void fault_clear(void *fault)
{
    g_free(((CheckFault *)fault)->name);
}

CheckReport check_report_new(void)
{
    CheckReport report = {g_array_new(FALSE, FALSE, sizeof(CheckFault))};
    g_array_set_clear_func(report.faults, fault_clear);
    return report;
}

void check_report_clear(CheckReport *report)
{
    g_clear_pointer(&report->faults, g_array_unref);
}

char *check_fault_describe(const CheckFault *fault)
{
    GString *text = g_string_new(NULL);
    if (fault->name)
        g_string_printf(text, "%s+0x%" PRIx64 ": ", fault->name, fault->address - fault->function);
    else if (fault->address)
        g_string_printf(text, "at 0x%" PRIx64 ": ", fault->address);
    g_string_append_printf(text, "%s: %s", check_rule_name(fault->rule), fault->detail);
    return g_string_free(text, FALSE);
}
