#include "record/branches/options.h"

#include "base/cleanup.h"
#include "record/branches/target_memory.h"
#include "record/perf_event.h"
#include "record/probe.h"

#include <linux/capability.h>
#include <sys/syscall.h>

/* The values of kernel.yama.ptrace_scope. */
enum { YAMA_OFF, YAMA_DESCENDANTS, YAMA_ADMINISTRATOR, YAMA_NOBODY };

const char *branch_method_name(BranchMethod method)
{
    return method == BRANCHES_BY_LBR          ? "LBR"
           : method == BRANCHES_BY_LOOK_AHEAD ? "look-ahead"
                                              : NULL;
}

static bool may_read_any_process(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(CAP_SYS_PTRACE)].effective & CAP_TO_MASK(CAP_SYS_PTRACE));
}

static int yama_scope(void)
{
    return kernel_setting("yama/ptrace_scope", YAMA_OFF);
}

static bool check_own_children(GError **error)
{
    int scope = yama_scope();
    if (scope >= YAMA_NOBODY)
        return fail(error, ERROR_DENIED,
                    "look-ahead must read the program's memory, and kernel.yama.ptrace_scope is "
                    "%d, which forbids that to everyone until the next boot",
                    scope);
    if (scope == YAMA_ADMINISTRATOR && !may_read_any_process())
        return fail(error, ERROR_DENIED,
                    "look-ahead must read the program's memory, and kernel.yama.ptrace_scope is "
                    "%d; run as root or with CAP_SYS_PTRACE",
                    scope);
    if (!target_memory_is_allowed(getpid()))
        return fail(error, ERROR_DENIED,
                    "look-ahead needs process_vm_readv and /proc/PID/pagemap, which a sandbox or "
                    "the kernel withholds: %s (for a Docker container, add `--cap-add SYS_PTRACE`)",
                    g_strerror(errno));
    return true;
}

static bool check_process(pid_t pid, GError **error)
{
    /* That a process is missing is for the event set to say. */
    if (target_memory_is_allowed(pid) || (errno != EPERM && errno != EACCES))
        return true;
    if (yama_scope() == YAMA_DESCENDANTS && !may_read_any_process())
        return fail(error, ERROR_DENIED,
                    "look-ahead may not read the memory of process %d: kernel.yama.ptrace_scope is "
                    "1; run as root or with CAP_SYS_PTRACE, or let perfsmith start the program",
                    pid);
    return fail(error, ERROR_DENIED,
                "look-ahead may not read the memory of process %d, which is another user's or is "
                "protected; run as root or with CAP_SYS_PTRACE",
                pid);
}

static bool check_look_ahead(const RecordTarget *target, GError **error)
{
#ifdef __x86_64__
    bool is_x86_64 = true;
#else
    bool is_x86_64 = false;
#endif
    if (!is_x86_64)
        return fail(error, ERROR_UNSUPPORTED,
                    "branch profiles are unavailable: this machine has no hardware branch records, "
                    "and look-ahead works only on x86-64");
    if (!check_own_children(error))
        return false;
    for (size_t i = 0; target && i < target->pid_count; i++) {
        if (!check_process(target->pids[i], error))
            return false;
    }
    if (target && (target->machine || target->cgroups) && !may_read_any_process())
        return fail(error, ERROR_DENIED,
                    "look-ahead on a cgroup or the machine must read every user's programs; run as "
                    "root or with CAP_SYS_PTRACE");
    return true;
}

BranchMethod branch_method_probe(const RecordTarget *target, GError **error)
{
    PerfSupport support;
    if (!perf_support_probe(&support, error))
        return BRANCHES_UNAVAILABLE;
    if (support.has_lbr)
        return BRANCHES_BY_LBR;
    return check_look_ahead(target, error) ? BRANCHES_BY_LOOK_AHEAD : BRANCHES_UNAVAILABLE;
}
