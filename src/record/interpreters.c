#include "record/interpreters.h"

typedef struct {
    const char *language;
    const char *evaluator;     /* a function that even a stripped build exports */
    const char *script_prefix; /* of the frames of its scripts, where it can name them */
    const char *remedy;
} Interpreter;

static const Interpreter INTERPRETERS[] = {
    {"Python", "_PyEval_EvalFrameDefault", "py::",
     "CPython 3.12 or later shows them when run with -X perf; for an older one, use py-spy"},
    {"Perl", "Perl_runops_standard", NULL, "Devel::NYTProf shows them"},
    {"Ruby", "rb_vm_exec", "[JIT]", "Ruby 3.3 or later shows them with --yjit-perf; or use rbspy"},
    {"PHP", "execute_ex", NULL, "phpspy or Excimer shows them"},
    {"Lua", "lua_pcallk", NULL, "a profiler built on debug.sethook shows them"},
};

static bool has_function(const Profile *profile, const char *prefix)
{
    for (size_t i = 0; prefix && i < profile->frames->len; i++) {
        const char *function = g_array_index(profile->frames, Frame, i).function;
        if (function && g_str_has_prefix(function, prefix))
            return true;
    }
    return false;
}

void interpreters_advise(const Profile *profile, const Monitor *monitor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(INTERPRETERS); i++) {
        const Interpreter *interpreter = &INTERPRETERS[i];
        if (has_function(profile, interpreter->evaluator) &&
            !has_function(profile, interpreter->script_prefix))
            monitor_note(monitor, "The stacks show the interpreter, not its %s functions: %s.",
                         interpreter->language, interpreter->remedy);
    }
}
