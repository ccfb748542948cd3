#include "rewrite/bolt/flags.h"

#include "base/text.h"
#include "rewrite/bolt/log.h"

static char *name_of(const char *flag)
{
    flag += strspn(flag, "-");
    return g_strndup(flag, strcspn(flag, "="));
}

const char *bolt_find_changing_flag(char *const *flags)
{
    /* The last three ask for what is done in any case. */
    static const char *const harmless =
        "^(reorder-(blocks|functions).*|split-.*|function-order|ext-tsp-.*|cds(ort|plit)?-.*|cg-.*|"
        "skip-funcs.*|funcs.*|max-funcs|lite.*|execution-count-threshold|infer-fall-throughs|"
        "iterative-guess|bolt-seed|dyno-stats.*|print-.*|time-.*|v|thread-count|no-threads|"
        "plt|enable-bat|update-debug-sections)$";
    for (; flags && *flags; flags++) {
        g_autofree char *name = name_of(*flags);
        bool is_value = **flags != '-';
        if (!is_value && !g_regex_match_simple(harmless, name, G_REGEX_RAW, 0))
            return *flags;
    }
    return NULL;
}

/* BOLT refuses most flags a second time, so the user's takes the place of ours. */
static void add_flag(GStrvBuilder *flags, const Bolt *bolt, const char *flag)
{
    g_autofree char *name = name_of(flag);
    for (char *const *extra = bolt->options.extra_flags; extra && *extra; extra++) {
        g_autofree char *other = name_of(*extra);
        if (g_str_equal(name, other))
            return;
    }
    g_strv_builder_add(flags, flag);
}

/* No -icf: even -icf=safe makes two functions that a library exports compare equal. */
static GStrv choose_flags(const Bolt *bolt, const LayoutRun *run)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    add_flag(flags, bolt, "-reorder-blocks=ext-tsp");
    add_flag(flags, bolt, "-reorder-functions=cdsort");
    if (run->splits_functions) {
        add_flag(flags, bolt, "-split-functions");
        add_flag(flags, bolt, "-split-all-cold");
        add_flag(flags, bolt, "-split-eh");
    }
    if (run->updates_debug_info)
        add_flag(flags, bolt, "-update-debug-sections");
    if (run->keeps_address_map)
        add_flag(flags, bolt, "-enable-bat");
    add_flag(flags, bolt, "-dyno-stats");
    if (bolt->options.extra_flags)
        g_strv_builder_addv(flags, (const char **)bolt->options.extra_flags);
    return g_strv_builder_end(flags);
}

char *bolt_run_layout(Bolt *bolt, const LayoutRun *run, GError **error)
{
    g_auto(GStrv) layout_flags = choose_flags(bolt, run);
    g_free(bolt->flags);
    bolt->flags = text_join_command(layout_flags);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (run->is_by_address)
        g_strv_builder_add_many(builder, "-pa", "-p", run->profile, NULL);
    else
        g_strv_builder_add_many(builder, "-data", run->profile, NULL);
    g_strv_builder_addv(builder, (const char **)layout_flags);
    g_auto(GStrv) flags = g_strv_builder_end(builder);

    g_autofree char *log = NULL;
    BoltRun command = {.input = run->input, .output = "laid-out", .flags = flags};
    g_autofree char *output = bolt_run(bolt, &command, &log, error);
    if (!output)
        return NULL;
    if (bolt_log_profiled_functions(log) == 0) {
        set_error(error, ERROR_UNSUPPORTED,
                  "llvm-bolt matched the profile to no function that it can rewrite");
        return NULL;
    }
    g_free(bolt->dyno_stats);
    bolt->dyno_stats = bolt_log_dyno_stats(log);
    return g_steal_pointer(&output);
}
