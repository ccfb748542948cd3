#include "optimize/behaviour.h"

#include "base/file.h"

/* More is taken for data, and compared as bytes. */
enum { MOST_TEXT_BYTES = 4 << 20, NAMED_FILES = 3 };

#define TIMING_LINE                                                                            \
    "\\d ?([nuµm]?s(ecs?|econds?)?|(milli|micro|nano)seconds?|cycles)\\b|/s(ec)?\\b|per sec|" \
    "\\b([tqr]ps|time|elapsed|took|real|user|sys|duration|latency|throughput)\\b.*\\d"

/* Stray timeouts come and go on a busy machine. */
#define TOLERATED_FAILED_SHARE 0.001

static GHashTable *string_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* Each instance of a server has another port and folder. */
static char *without_instance(const char *text, const Instance *server)
{
    if (!server)
        return g_strdup(text);
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, server->folder->path, FOLDER_MARK, 0);
    g_autofree char *pattern = g_strdup_printf("(:|port\\W{0,2})%d\\b", server->port);
    g_autoptr(GRegex) port = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    return g_regex_replace(port, plain->str, -1, 0, "\\1" PORT_MARK, 0, NULL);
}

static void add_line(GChecksum *sum, const char *line)
{
    g_checksum_update(sum, (const guchar *)line, (gssize)strlen(line) + 1);
}

static void take_text(Behaviour *behaviour, char *text, const Meter *meter)
{
    g_autoptr(GRegex) timing =
        g_regex_new(TIMING_LINE, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GRegex) fraction = g_regex_new("\\d[.,]\\d", G_REGEX_RAW, 0, NULL);
    g_autoptr(GChecksum) whole = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GChecksum) untimed = g_checksum_new(G_CHECKSUM_SHA256);
    for (const char *line; (line = strsep(&text, "\n"));) {
        if (meter_reads_line(meter, line)) {
            behaviour->has_figure_lines = true;
            continue;
        }
        add_line(whole, line);
        if (g_regex_match(timing, line, 0, NULL))
            continue;
        add_line(untimed, line);
        /* In a report that varies, a fraction that repeats does so by chance. */
        if (*line && !g_regex_match(fraction, line, 0, NULL))
            g_hash_table_add(behaviour->lines, g_strdup(line));
    }
    behaviour->output_hash = g_strdup(g_checksum_get_string(whole));
    behaviour->untimed_hash = g_strdup(g_checksum_get_string(untimed));
}

static bool take_output(Behaviour *behaviour, const Run *run, const Meter *meter, GError **error)
{
    g_autoptr(GBytes) output = file_map_fd(run->trial->output, "the workload's output", error);
    if (!output)
        return false;
    size_t size;
    const char *bytes = g_bytes_get_data(output, &size);
    behaviour->prints_nothing = size == 0;
    if (size == 0 || size > MOST_TEXT_BYTES || memchr(bytes, 0, size)) {
        behaviour->output_hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, output);
        behaviour->untimed_hash = g_strdup(behaviour->output_hash);
        return true;
    }
    g_autofree char *printed = g_strndup(bytes, size);
    g_autofree char *text = without_instance(printed, run->server);
    take_text(behaviour, text, meter);
    return true;
}

static void take_files(Behaviour *behaviour, const Run *run)
{
    behaviour->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, run->files);
    for (void *path, *hash; g_hash_table_iter_next(&each, &path, &hash);)
        g_hash_table_insert(behaviour->files, without_instance(path, run->server), g_strdup(hash));
}

Behaviour *behaviour_of(const Run *run, const Meter *meter, const Reading *reading, GError **error)
{
    g_autoptr(Behaviour) behaviour = g_new0(Behaviour, 1);
    behaviour->exit_code = child_exit_code(&run->trial->result);
    behaviour->tool = reading->has_report ? reading->report.tool : NULL;
    behaviour->failed_share = reading->has_report ? reading->report.failed_share : 0;
    behaviour->lines = string_set_new();
    behaviour->passed_over = string_set_new();
    if (run->files)
        take_files(behaviour, run);
    return take_output(behaviour, run, meter, error) ? g_steal_pointer(&behaviour) : NULL;
}

void behaviour_free(Behaviour *behaviour)
{
    g_free(behaviour->output_hash);
    g_free(behaviour->untimed_hash);
    g_hash_table_unref(behaviour->lines);
    g_clear_pointer(&behaviour->files, g_hash_table_unref);
    g_hash_table_unref(behaviour->passed_over);
    g_free(behaviour);
}

static gboolean is_absent_from(void *line, void *unused, void *other_lines)
{
    (void)unused;
    return !g_hash_table_contains(other_lines, line);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static GPtrArray *find_differing(const Behaviour *expected, const Behaviour *seen, bool with_added)
{
    GPtrArray *paths = g_ptr_array_new();
    if (!expected->files || !seen->files)
        return paths;
    GHashTableIter each;
    g_hash_table_iter_init(&each, expected->files);
    for (void *path, *hash; g_hash_table_iter_next(&each, &path, &hash);) {
        if (g_strcmp0(g_hash_table_lookup(seen->files, path), hash) != 0)
            g_ptr_array_add(paths, path);
    }
    g_hash_table_iter_init(&each, seen->files);
    for (void *path; with_added && g_hash_table_iter_next(&each, &path, NULL);) {
        if (!g_hash_table_contains(expected->files, path) &&
            !g_hash_table_contains(expected->passed_over, path))
            g_ptr_array_add(paths, path);
    }
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

GPtrArray *behaviour_differing_files(const Behaviour *expected, const Behaviour *seen)
{
    return find_differing(expected, seen, !expected->file_names_vary);
}

void behaviour_narrow(Behaviour *expected, const Behaviour *other)
{
    expected->failed_share = MAX(expected->failed_share, other->failed_share);
    if (g_strcmp0(expected->output_hash, other->output_hash) != 0)
        g_clear_pointer(&expected->output_hash, g_free);
    if (g_strcmp0(expected->untimed_hash, other->untimed_hash) != 0)
        g_clear_pointer(&expected->untimed_hash, g_free);
    g_hash_table_foreach_remove(expected->lines, is_absent_from, other->lines);

    g_autoptr(GPtrArray) paths = find_differing(expected, other, true);
    for (size_t i = 0; i < paths->len; i++) {
        char *path = g_strdup(paths->pdata[i]);
        g_hash_table_add(expected->passed_over, path);
        expected->file_names_vary |= !g_hash_table_remove(expected->files, path);
    }
}

OutputComparison behaviour_choose_comparison(const Behaviour *expected, bool spares_timings)
{
    if (!spares_timings)
        return expected->output_hash ? OUTPUT_WHOLE : OUTPUT_NOT_COMPARED;
    if (expected->untimed_hash && !expected->tool)
        return OUTPUT_BUT_TIMINGS;
    bool has_lines = !expected->tool && g_hash_table_size(expected->lines) > 0;
    return has_lines ? OUTPUT_REPEATED_LINES : OUTPUT_NOT_COMPARED;
}

bool behaviour_output_agrees(const Behaviour *expected, const Behaviour *seen, OutputComparison how)
{
    switch (how) {
    case OUTPUT_WHOLE:
        return g_strcmp0(expected->output_hash, seen->output_hash) == 0;
    case OUTPUT_BUT_TIMINGS:
        return g_strcmp0(expected->untimed_hash, seen->untimed_hash) == 0;
    case OUTPUT_REPEATED_LINES:
        return !g_hash_table_find(expected->lines, is_absent_from, seen->lines);
    default:
        return true;
    }
}

bool behaviour_fails_more(const Behaviour *expected, const Behaviour *seen)
{
    return seen->failed_share > 2 * expected->failed_share + TOLERATED_FAILED_SHARE;
}

static const char *shown_path(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    size_t length = strlen(here);
    return strncmp(path, here, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

char *behaviour_describe_file(const Behaviour *expected, const Behaviour *seen, const char *path)
{
    if (!g_hash_table_contains(seen->files, path))
        return g_strdup_printf("did not write %s", shown_path(path));
    if (!g_hash_table_contains(expected->files, path))
        return g_strdup_printf("wrote %s, which the original does not", shown_path(path));
    return g_strdup_printf("wrote something else to %s", shown_path(path));
}

static void append_paths(GString *text, GHashTable *paths)
{
    guint count;
    g_autofree const char **sorted = (const char **)g_hash_table_get_keys_as_array(paths, &count);
    qsort(sorted, count, sizeof *sorted, compare_paths);
    for (guint i = 0; i < MIN(count, NAMED_FILES); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", shown_path(sorted[i]));
    if (count > NAMED_FILES)
        g_string_append_printf(text, " and %u more", count - NAMED_FILES);
}

static void append_output(GString *text, const Behaviour *expected, OutputComparison how)
{
    guint lines = g_hash_table_size(expected->lines);
    if (how == OUTPUT_REPEATED_LINES)
        g_string_append_printf(text, "%u repeating %s of output and ", lines,
                               lines == 1 ? "line" : "lines");
    else if (how == OUTPUT_BUT_TIMINGS)
        g_string_append(text, "output (but for its timings) and ");
    else if (how == OUTPUT_WHOLE)
        g_string_append(text, expected->has_figure_lines ? "output (but for its figures) and "
                                                         : "output and ");
}

char *behaviour_describe_agreement(const Behaviour *expected, OutputComparison how)
{
    GString *text = g_string_new("same ");
    append_output(text, expected, how);
    g_string_append(text, "exit status");
    if (expected->tool)
        g_string_append_printf(text, ", and no more failures in %s's report", expected->tool);
    else if (how == OUTPUT_NOT_COMPARED)
        g_string_append(text, "; the output differs between runs and was passed over");
    if (!expected->files) {
        g_string_append(text, "; written files cannot be watched here and were not compared");
    } else if (g_hash_table_size(expected->files) > 0) {
        g_string_append(text, "; same files: ");
        append_paths(text, expected->files);
    }
    if (g_hash_table_size(expected->passed_over) > 0) {
        g_string_append(text, "; passed over, as runs of the original differ there: ");
        append_paths(text, expected->passed_over);
    }
    return g_string_free(text, FALSE);
}
