#include "symbols/jit/runtime.h"

#include "base/embed.h"
#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

EMBED_TEXT(node_preload, "node_files.cjs");

typedef struct {
    const char *programs; /* a regular expression */
    const char *variable;
    const char *switches;
    const char *switches_for_stacks;
    const char *users_switches; /* a regular expression for words that ask for the same files */
    const char *advice;
} RuntimeTraits;

static const RuntimeTraits RUNTIMES[] = {
    [RUNTIME_PYPY] =
        {
            .programs = "^pypy",
            .advice = "start it with `perfsmith record`, or with " PYPY_VARIABLE "=" PYPY_CATEGORIES
                      ":/tmp/pypy.%d (for perf.data, `perfsmith jitmap` makes a map of that log)",
        },
    [RUNTIME_NODE] =
        {
            .programs = "^node(js)?[0-9.-]*$",
            .variable = "NODE_OPTIONS",
            /* The dump has times, lines and bytes, but its end is lost if a signal ends node. */
            .switches = "--perf-prof --perf-basic-prof",
            .switches_for_stacks = "--interpreted-frames-native-stack",
            .users_switches = "(^|\\s)--(perf[-_]|prof\\b|log[-_]?(all|code|file|deopt|ic|maps))",
            .advice = "start it with --perf-basic-prof, or with --perf-prof for lines and code too",
        },
    [RUNTIME_JAVA] =
        {
            .programs = "^java$",
            .variable = "JAVA_TOOL_OPTIONS",
            /* The first keeps a JDK before 17, which has no such map, from refusing to start. */
            .switches = "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions "
                        "-XX:+DumpPerfMapAtExit",
            .switches_for_stacks = "-XX:+PreserveFramePointer",
            .users_switches = "DumpPerfMapAtExit",
            .advice = "run `jcmd PID Compiler.perfmap` before the recording ends, or start it with "
                      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit and let it exit",
        },
    [RUNTIME_CPYTHON] =
        {
            .programs = "^python[0-9.]*t?$",
            .variable = "PYTHONPERFSUPPORT",
            .switches_for_stacks = "1",
            .users_switches = "^(-X)?perf(_jit)?$",
            .advice = "start it (3.12 or later) with -X perf",
        },
};

Runtime runtime_of_program(const char *program)
{
    for (Runtime runtime = 0; program && runtime < RUNTIME_UNKNOWN; runtime++) {
        if (g_regex_match_simple(RUNTIMES[runtime].programs, program, G_REGEX_RAW, 0))
            return runtime;
    }
    return RUNTIME_UNKNOWN;
}

const char *runtime_advice(Runtime runtime)
{
    return runtime == RUNTIME_UNKNOWN ? NULL : RUNTIMES[runtime].advice;
}

const char *pypy_log_pattern(const char *setting)
{
    const char *colon = setting && setting[0] != '+' ? strchr(setting, ':') : NULL;
    if (!colon || !colon[1] || g_str_equal(colon + 1, "-"))
        return NULL;
    g_autofree char *list = g_strndup(setting, colon - setting);
    g_auto(GStrv) prefixes = g_strsplit(list, ",", -1);
    bool has_addresses = !*list;
    for (char **prefix = prefixes; *prefix; prefix++)
        has_addresses |= g_str_has_prefix("jit-backend-addr", *prefix);
    return has_addresses ? colon + 1 : NULL;
}

typedef struct {
    pid_t pid;
    char *path;
    ino_t inode;
} Leftover;

struct JitSwitches {
    GStrv environment;
    Scratch *pypy_logs;
    Scratch *node_preload;
    bool is_ours[RUNTIME_UNKNOWN + 1];
    GArray *leftovers;
};

static bool has_users_switch(Runtime runtime, char *const *words)
{
    for (; words && *words; words++) {
        if (g_regex_match_simple(RUNTIMES[runtime].users_switches, *words, G_REGEX_RAW, 0))
            return true;
    }
    return false;
}

/* `extra` are further switches, or NULL. */
static void set_switches(JitSwitches *switches, Runtime runtime, char *const *command,
                         bool with_stacks, const char *extra)
{
    const RuntimeTraits *traits = &RUNTIMES[runtime];
    char *own = (char *)g_getenv(traits->variable);
    bool is_users_choice = runtime == RUNTIME_CPYTHON
                               ? own || g_getenv("PYTHON_PERF_JIT_SUPPORT")
                               : has_users_switch(runtime, (char *[]){own, NULL});
    /* The user's come last, so that they win. */
    const char *parts[] = {traits->switches, with_stacks ? traits->switches_for_stacks : NULL,
                           extra, own};
    g_autoptr(GString) value = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i])
            g_string_append_printf(value, "%s%s", value->len ? " " : "", parts[i]);
    }
    if (is_users_choice || value->len == 0)
        return;
    switches->environment =
        g_environ_setenv(switches->environment, traits->variable, value->str, TRUE);
    switches->is_ours[runtime] = !has_users_switch(runtime, command);
}

static bool arrange_pypy_log(JitSwitches *switches, GError **error)
{
    const char *own = g_getenv(PYPY_VARIABLE);
    if (own && *own)
        return true;
    if (!(switches->pypy_logs = scratch_new(NULL, error)))
        return false;
    g_autofree char *path = scratch_path(switches->pypy_logs, "pypy.%d");
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    g_autofree char *value = g_strconcat(PYPY_CATEGORIES ":", whole, NULL);
    switches->environment = g_environ_setenv(switches->environment, PYPY_VARIABLE, value, TRUE);
    return true;
}

/* Any user may read the script, since the command may start node as another. */
static char *arrange_node_preload(JitSwitches *switches, GError **error)
{
    if (!(switches->node_preload = scratch_new(NULL, error)))
        return NULL;
    g_autofree char *path = scratch_path(switches->node_preload, "perfsmith.cjs");
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, 0444) < 0 || chmod(switches->node_preload->path, 0711) < 0) {
        set_error_from_errno(error, "cannot create %s", path);
        return NULL;
    }
    if (!file_write_all(fd, node_preload, strlen(node_preload), path, error))
        return NULL;
    g_autoptr(GString) quoted = g_string_new(path);
    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "\"", "\\\"", 0);
    return g_strdup_printf("--require \"%s\"", quoted->str);
}

static void set_node_switches(JitSwitches *switches, char *const *command, bool with_stacks,
                              const Monitor *monitor)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *preload = arrange_node_preload(switches, &error);
    if (preload)
        set_switches(switches, RUNTIME_NODE, command, with_stacks, preload);
    else
        monitor_warn(monitor, "node's code will not be named: %s", error->message);
}

JitSwitches *jit_switches_new(char *const *command, bool with_stacks, const Monitor *monitor)
{
    JitSwitches *switches = g_new0(JitSwitches, 1);
    switches->environment = g_get_environ();
    switches->leftovers = g_array_new(FALSE, FALSE, sizeof(Leftover));
    set_node_switches(switches, command, with_stacks, monitor);
    set_switches(switches, RUNTIME_JAVA, command, with_stacks, NULL);
    set_switches(switches, RUNTIME_CPYTHON, command, with_stacks, NULL);
    g_autoptr(GError) error = NULL;
    if (!arrange_pypy_log(switches, &error))
        monitor_warn(monitor, "PyPy's code will not be named: %s", error->message);
    return switches;
}

char *const *jit_switches_environment(const JitSwitches *switches)
{
    return switches->environment;
}

bool jit_switches_caused_files(const JitSwitches *switches, Runtime runtime, char *const *command)
{
    return switches->is_ours[runtime] && !has_users_switch(runtime, command);
}

void jit_switches_note_file(JitSwitches *switches, pid_t pid, const char *path, ino_t inode)
{
    g_array_append_vals(switches->leftovers, &(Leftover){pid, g_strdup(path), inode}, 1);
}

void jit_switches_outlive(JitSwitches *switches)
{
    if (switches->node_preload)
        g_free(switches->node_preload->path);
    g_clear_pointer(&switches->node_preload, g_free);
}

static bool remove_leftover(const Leftover *leftover)
{
    struct stat status;
    return kill(leftover->pid, 0) < 0 && errno == ESRCH && lstat(leftover->path, &status) == 0 &&
           S_ISREG(status.st_mode) && status.st_ino == leftover->inode &&
           unlink(leftover->path) == 0;
}

/* Beside each jit-PID.dump, node leaves an isolate-ADDRESS-PID-v8.log for each of its threads. */
static void remove_v8_logs(const char *folder, GHashTable *removed, const GRegex *log_name)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *dump_name =
            g_regex_replace(log_name, name, -1, 0, "jit-\\1.dump", 0, NULL);
        g_autofree char *dump = g_build_filename(folder, dump_name, NULL);
        g_autofree char *log = g_build_filename(folder, name, NULL);
        if (g_strcmp0(dump_name, name) != 0 && g_hash_table_contains(removed, dump))
            unlink(log);
    }
}

static void remove_leftovers(GArray *leftovers)
{
    g_autoptr(GHashTable) removed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < leftovers->len; i++) {
        const Leftover *leftover = &g_array_index(leftovers, Leftover, i);
        if (remove_leftover(leftover) && g_str_has_suffix(leftover->path, ".dump")) {
            g_hash_table_add(removed, leftover->path);
            g_hash_table_add(folders, g_path_get_dirname(leftover->path));
        }
    }
    g_autoptr(GRegex) log_name =
        g_regex_new("^isolate-0x[0-9a-f]+-([0-9]+)-v8\\.log$", G_REGEX_RAW, 0, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, folders);
    for (void *folder; g_hash_table_iter_next(&iterator, &folder, NULL);)
        remove_v8_logs(folder, removed, log_name);
}

void jit_switches_free(JitSwitches *switches)
{
    if (switches->leftovers->len > 0)
        remove_leftovers(switches->leftovers);
    for (size_t i = 0; i < switches->leftovers->len; i++)
        g_free(g_array_index(switches->leftovers, Leftover, i).path);
    g_array_unref(switches->leftovers);
    g_clear_pointer(&switches->pypy_logs, scratch_free);
    g_clear_pointer(&switches->node_preload, scratch_free);
    g_strfreev(switches->environment);
    g_free(switches);
}
