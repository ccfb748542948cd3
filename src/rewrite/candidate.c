#include "rewrite/candidate.h"

#include "rewrite/check/check.h"
#include "rewrite/output/link.h"

enum { MOST_ROUNDS = 8, MOST_NOTES = 8 };

/* False if no fault is of a function that moves, so that linking again would not help. */
static bool drop_faulty(const Program *program, GPtrArray *bodies, const CheckReport *report,
                        const Monitor *monitor)
{
    size_t dropped = 0;
    for (size_t i = 0; i < report->faults->len; i++) {
        const CheckFault *fault = &g_array_index(report->faults, CheckFault, i);
        const Body *body = bodies_find(bodies, program, fault->function);
        if (!body)
            continue;
        bodies_drop(bodies, program, program_index_of(program, body->function), OBSTACLE_CHECK);
        g_autofree char *text = check_fault_describe(fault);
        if (dropped++ < MOST_NOTES)
            monitor_note(monitor, "a function stays, as its copy fails the check: %s", text);
    }
    return dropped > 0 && bodies_count(bodies) > 0;
}

static GBytes *link_and_check(const LinkInput *input, CheckReport *report, GError **error)
{
    g_autoptr(GBytes) file = link_file(input, error);
    if (!file)
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(ElfImage) image = image_parse(file, &cause);
    if (image && check_images(input->program->image, image, report, &cause))
        return g_steal_pointer(&file);
    set_error(error, ERROR_UNSUPPORTED, "its rewritten file fails the check: %s", cause->message);
    return NULL;
}

GBytes *candidate_make(const Program *program, GPtrArray *bodies, const GArray *layout,
                       const bool *is_hot, CheckReport *report, const Monitor *monitor,
                       GError **error)
{
    LinkInput input = {program, bodies, layout, is_hot};
    for (size_t round = 1; monitor_keep_going(monitor, error); round++) {
        check_report_clear(report);
        g_autoptr(GBytes) file = link_and_check(&input, report, error);
        if (!file || report->faults->len == 0)
            return g_steal_pointer(&file);
        if (round < MOST_ROUNDS && drop_faulty(program, bodies, report, monitor))
            continue;
        g_autofree char *fault =
            check_fault_describe(&g_array_index(report->faults, CheckFault, 0));
        set_error(error, ERROR_UNSUPPORTED, "its rewritten file fails the check: %s", fault);
        break;
    }
    return NULL;
}
