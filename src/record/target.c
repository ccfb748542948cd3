#include "record/target.h"

bool target_check(const RecordTarget *target, GError **error)
{
    bool has_cgroups = target->cgroups && target->cgroups[0];
    int kinds = (target->command != NULL) + (target->pid_count > 0) + has_cgroups + target->machine;
    if (kinds == 0)
        return fail(error, ERROR_USAGE,
                    "say what to record: -- COMMAND, -p PID, --cgroup PATH or -a");
    if (kinds > 1)
        return fail(error, ERROR_USAGE,
                    "give only one of -- COMMAND, -p PID, --cgroup PATH and -a; --duration limits "
                    "the time");
    return true;
}
