#include "rewrite/bolt/run.h"

#include "base/file.h"
#include "base/text.h"
#include "rewrite/bolt/log.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

enum {
    DEFAULT_TIME_LIMIT = 30 * 60,
    MOST_SKIPPED_FUNCTIONS = 16,
    /* On some damaged debug info BOLT prints without end. */
    MOST_LOG_BYTES = 64 << 20,
    KEPT_LOG_BYTES = 256 << 10,
};

typedef struct {
    ChildResult result;
    GString *log;
} Ending;

static void ending_clear(Ending *ending)
{
    g_string_free(ending->log, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ending, ending_clear)

bool bolt_init(Bolt *bolt, const char *folder, const BoltOptions *options, const Monitor *monitor,
               GError **error)
{
    *bolt = (Bolt){
        .options = *options,
        .monitor = monitor,
        .folder = g_strdup(folder),
        .work = g_build_filename(folder, "work", NULL),
        .log = g_string_new(NULL),
        .skipped_functions = g_ptr_array_new_with_free_func(g_free),
    };
    const ChildUser *user = options->user;
    if (mkdir(bolt->work, 0700) < 0 || (user && chown(bolt->work, user->uid, user->gid) < 0))
        return fail_errno(error, "cannot make the folder %s", bolt->work);
    bolt->program = bolt_program_find(options->program, monitor, error);
    return bolt->program != NULL;
}

void bolt_clear(Bolt *bolt)
{
    g_clear_pointer(&bolt->program, bolt_program_free);
    g_ptr_array_unref(bolt->skipped_functions);
    g_string_free(bolt->log, TRUE);
    g_free(bolt->flags);
    g_free(bolt->dyno_stats);
    g_free(bolt->folder);
    g_free(bolt->work);
}

/* Whatever the umask: the folder is what keeps others out. */
char *bolt_put_file(const Bolt *bolt, const char *name, GBytes *content, GError **error)
{
    g_autofree char *path = g_build_filename(bolt->folder, name, NULL);
    unlink(path);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fchmod(fd, 0755) < 0) {
        set_error_from_errno(error, "cannot write %s", path);
        return NULL;
    }
    size_t size;
    const void *data = g_bytes_get_data(content, &size);
    return file_write_all(fd, data, size, path, error) ? g_steal_pointer(&path) : NULL;
}

char *bolt_put_copy(const Bolt *bolt, const char *name, const char *from, GError **error)
{
    g_autoptr(GBytes) content = file_map(from, error);
    return content ? bolt_put_file(bolt, name, content, error) : NULL;
}

static double time_limit(const Bolt *bolt)
{
    return bolt->options.time_limit ? bolt->options.time_limit : DEFAULT_TIME_LIMIT;
}

static uint64_t memory_limit(const Bolt *bolt)
{
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return bolt->options.memory_limit ? bolt->options.memory_limit : machine / 4 * 3;
}

/* BOLT writes its command line into the output, where a scratch folder's name has no place. */
static char *relative_to_work(const Bolt *bolt, const char *word)
{
    GString *relative = g_string_new(word);
    if (g_str_has_prefix(word, bolt->folder))
        g_string_replace(relative, bolt->folder, "..", 1);
    return g_string_free(relative, FALSE);
}

static GStrv build_command(const Bolt *bolt, const BoltRun *run)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *input = relative_to_work(bolt, run->input);
    g_strv_builder_add_many(words, run->program ? run->program : bolt->program->path, input, "-o",
                            run->output, NULL);
    for (char *const *flag = run->flags; *flag; flag++) {
        g_autofree char *word = relative_to_work(bolt, *flag);
        g_strv_builder_add(words, word);
    }
    for (size_t i = 0; i < bolt->skipped_functions->len; i++) {
        g_autofree char *pattern = g_regex_escape_string(bolt->skipped_functions->pdata[i], -1);
        g_autofree char *flag = g_strconcat("-skip-funcs=", pattern, NULL);
        g_strv_builder_add(words, flag);
    }
    return g_strv_builder_end(words);
}

static void show_progress(const Bolt *bolt, const GString *log)
{
    const char *last = g_strrstr(log->str + log->len - MIN(log->len, 512), "BOLT-INFO: ");
    if (last)
        monitor_progress(bolt->monitor, -1, "%.*s", (int)strcspn(last, "\n"), last);
}

/* Reads until BOLT closes its output, or the work is cancelled. */
static void read_log(const Bolt *bolt, Child *child, int pipe_end, GString *log)
{
    struct pollfd waits[] = {
        {.fd = pipe_end, .events = POLLIN},
        {.fd = monitor_cancel_fd(bolt->monitor), .events = POLLIN},
    };
    char chunk[1 << 16];
    while (TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) > 0 && !waits[1].revents) {
        ssize_t got = read(pipe_end, chunk, sizeof chunk);
        if (got <= 0)
            return;
        g_string_append_len(log, chunk, got);
        show_progress(bolt, log);
        if (log->len > MOST_LOG_BYTES) {
            g_string_append(log, "\nBOLT-ERROR: stopped, because it printed without end\n");
            child_kill(child);
            return;
        }
    }
}

static void keep_log(Bolt *bolt, char *const *argv, GString *log)
{
    if (log->len > KEPT_LOG_BYTES) {
        g_string_erase(log, KEPT_LOG_BYTES / 2, (gssize)(log->len - KEPT_LOG_BYTES));
        g_string_insert(log, KEPT_LOG_BYTES / 2, "\n[...]\n");
    }
    char *text = g_utf8_make_valid(log->str, (gssize)log->len);
    g_string_assign(log, text);
    g_free(text);
    g_autofree char *command = text_join_command(argv);
    g_string_append_printf(bolt->log, "$ %s\n%s", command, log->str);
}

static bool run_once(Bolt *bolt, const BoltRun *run, Ending *ending, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe for llvm-bolt");
    AUTO_FD int read_end = ends[0];
    AUTO_FD int write_end = ends[1];
    g_auto(GStrv) argv = build_command(bolt, run);
    /* Else a crash would wait for llvm-symbolizer, and leave files outside the scratch folder. */
    g_auto(GStrv) envp = g_environ_setenv(g_get_environ(), "LLVM_DISABLE_SYMBOLIZATION", "1", TRUE);
    envp = g_environ_setenv(envp, "TMPDIR", bolt->work, TRUE);
    ChildOptions options = {
        .argv = argv,
        .envp = envp,
        .directory = bolt->work,
        .output_fd = write_end,
        .error_fd = write_end,
        .time_limit = time_limit(bolt),
        .memory_limit = memory_limit(bolt),
        .user = bolt->options.user,
        .nice = bolt->options.nice,
    };
    g_autoptr(Child) child = child_start(&options, error);
    if (!child)
        return false;
    close_fd(&write_end);
    read_log(bolt, child, read_end, ending->log);
    if (!child_wait(child, bolt->monitor, &ending->result, error))
        return false;
    keep_log(bolt, argv, ending->log);
    return true;
}

static bool check_limits(const Bolt *bolt, const Ending *ending, GError **error)
{
    if (ending->result.timed_out)
        return fail(error, ERROR_LIMIT, "llvm-bolt ran longer than %g s; raise --bolt-time-limit",
                    time_limit(bolt));
    const char *signs = "out of memory|bad_alloc|Cannot allocate memory|failed to map segment|"
                        "cannot map zero-fill|pthread_create failed|std::system_error";
    if (!child_succeeded(&ending->result) &&
        g_regex_match_simple(signs, ending->log->str, G_REGEX_RAW, 0)) {
        g_autofree char *limit = g_format_size_full(memory_limit(bolt), G_FORMAT_SIZE_IEC_UNITS);
        return fail(error, ERROR_LIMIT, "llvm-bolt needs more than %s; raise --bolt-memory-limit",
                    limit);
    }
    return true;
}

/* True if the log names a function that is not yet left out, and that now is. */
static bool skip_culprit(Bolt *bolt, const char *log)
{
    g_autofree char *culprit = bolt_log_culprit(log);
    GPtrArray *skipped = bolt->skipped_functions;
    if (!culprit || skipped->len >= MOST_SKIPPED_FUNCTIONS ||
        g_ptr_array_find_with_equal_func(skipped, culprit, g_str_equal, NULL))
        return false;
    monitor_note(bolt->monitor, "BOLT cannot rewrite %s; trying again without it", culprit);
    g_ptr_array_add(skipped, g_steal_pointer(&culprit));
    return true;
}

static bool check_success(const Ending *ending, const char *output, GError **error)
{
    g_autofree char *complaint = bolt_log_error(ending->log->str);
    g_autofree char *how = child_describe(&ending->result);
    if (complaint)
        return fail(error, ERROR_UNSUPPORTED, "llvm-bolt failed: %s", complaint);
    if (!child_succeeded(&ending->result))
        return fail(error, ERROR_UNSUPPORTED, "llvm-bolt %s", how);
    struct stat status;
    if (lstat(output, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(error, ERROR_UNSUPPORTED, "llvm-bolt wrote no output");
    return true;
}

char *bolt_run(Bolt *bolt, const BoltRun *run, char **log, GError **error)
{
    g_autofree char *output = g_build_filename(bolt->work, run->output, NULL);
    for (;;) {
        /* A run that failed can leave a partial file. */
        unlink(output);
        g_auto(Ending) ending = {.log = g_string_new(NULL)};
        if (!run_once(bolt, run, &ending, error) || !check_limits(bolt, &ending, error))
            return NULL;
        if (skip_culprit(bolt, ending.log->str))
            continue;
        if (!check_success(&ending, output, error))
            return NULL;
        if (log)
            *log = g_strdup(ending.log->str);
        return g_steal_pointer(&output);
    }
}
