/* Random recordings, written in every form and in shuffled order, against a page-table model. */
#include "formats/format.h"
#include "formats/perf_writer.h"
#include "support/test.h"

#include <inttypes.h>

enum { PAGES = 24, PAGE = 4096, PROCESSES = 6, STEPS = 400, MAX_CALLERS = 5 };

static const char *const paths[] = {"/bin/a", "/lib/b c.so", "/lib/d.so"};
static const char *const names[] = {"one", "two", "three"};

static const WrittenEvent events[] = {
    {"cycles:pp", .sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN},
    {"page-faults", .sample_type = PERF_SAMPLE_ADDR, .period = 7},
};

typedef struct {
    const char *name;
    const char *paths[PAGES];
    uint64_t offsets[PAGES];
} Process;

typedef struct {
    bool is_sample;
    Change change;
    size_t event;
    PerfSample sample;
    uint64_t chain[MAX_CALLERS + 2];
    size_t chain_length;
} Step;

static int below(size_t limit)
{
    return g_test_rand_int_range(0, (int)limit);
}

static void add_to(GHashTable *totals, GString *key, uint64_t value)
{
    size_t total = GPOINTER_TO_SIZE(g_hash_table_lookup(totals, key->str)) + value;
    g_hash_table_insert(totals, g_string_free(key, FALSE), GSIZE_TO_POINTER(total));
}

static Step random_sample(const Process *process, uint32_t pid, uint64_t time, GHashTable *totals)
{
    Step step = {.is_sample = true, .event = below(2), .chain = {PERF_CONTEXT_USER}};
    step.sample = (PerfSample){.pid = pid, .tid = pid, .cpu = below(2), .time = time};
    step.sample.period = step.event ? events[1].period : (uint64_t)below(1000);
    step.chain_length = 2 + (step.event ? 0 : below(MAX_CALLERS + 1));
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%s %u %s", events[step.event].name, pid, process->name);
    for (size_t i = 1; i < step.chain_length; i++) {
        /* As in real programs, stacks often end in the same callers. */
        uint64_t usual = (step.chain_length - i) * (PAGE / 2) % (PAGES * PAGE - 1);
        uint64_t address = 1 + (below(3) ? usual : (uint64_t)below(PAGES * PAGE - 1));
        step.chain[i] = address + (i > 1);
        const char *path = process->paths[address / PAGE];
        g_string_append_printf(key, " %s+%" PRIx64, path ? path : "[unknown]",
                               path ? process->offsets[address / PAGE] + address % PAGE : address);
    }
    step.sample.ip = step.chain[1];
    add_to(totals, key, step.sample.period);
    return step;
}

static Step random_change(Process *processes, uint32_t pid, uint64_t time)
{
    Process *process = &processes[pid];
    Change change = {.kind = CHANGE_MAP, .pid = pid, .tid = pid, .time = time};
    int choice = below(10);
    if (choice == 0) {
        change.kind = CHANGE_FORK;
        change.parent_pid = change.parent_tid = 1 + (pid + below(PROCESSES - 1)) % PROCESSES;
        *process = processes[change.parent_pid];
    } else if (choice <= 2) {
        change.kind = choice == 1 ? CHANGE_EXEC : CHANGE_NAME;
        *process = choice == 1 ? (Process){0} : *process;
        process->name = change.name = names[below(G_N_ELEMENTS(names))];
    } else {
        size_t first = below(PAGES);
        size_t count = 1 + below(PAGES - first);
        change.start = first * PAGE;
        change.length = count * PAGE;
        change.file_offset = (uint64_t)below(100) * PAGE;
        change.name = paths[below(G_N_ELEMENTS(paths))];
        change.inode = below(2);
        change.is_data = choice == 3;
        for (size_t i = 0; i < count; i++) {
            process->paths[first + i] = change.is_data ? NULL : change.name;
            process->offsets[first + i] = change.file_offset + i * PAGE;
        }
    }
    return (Step){.change = change};
}

static void put_step(PerfWriter *writer, const Step *step)
{
    if (!step->is_sample) {
        put_change(writer, &step->change);
        return;
    }
    put_sample_start(writer, step->event, &step->sample);
    if (step->event == 0) {
        PUT_WORDS(writer, step->sample.period, step->chain_length);
        put_words(writer, step->chain, step->chain_length);
    } else {
        PUT_WORDS(writer, 0xdead);
    }
    put_end(writer);
}

static GBytes *random_recording(PerfForm form, GHashTable *totals)
{
    PerfWriter writer = perf_writer_new(form, events, G_N_ELEMENTS(events));
    Process processes[PROCESSES + 1] = {0};
    for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
        processes[pid].name = "first";
        put_change(&writer, &(Change){CHANGE_NAME, .pid = pid, .tid = pid, .name = "first"});
    }
    g_autofree Step *steps = g_new0(Step, STEPS);
    for (size_t i = 0; i < STEPS; i++) {
        uint32_t pid = 1 + below(PROCESSES);
        size_t place = below(i + 1);
        steps[i] = steps[place];
        steps[place] = below(3) ? random_sample(&processes[pid], pid, i + 1, totals)
                                : random_change(processes, pid, i + 1);
    }
    for (size_t i = 0; i < STEPS; i++)
        put_step(&writer, &steps[i]);
    return perf_writer_finish(&writer);
}

static void assert_totals(const Profile *profile, GHashTable *expected)
{
    g_assert_cmpuint(profile->samples->len, ==, g_hash_table_size(expected));
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        const Labels *labels = profile_labels(profile, sample->labels);
        g_autoptr(GString) key = g_string_new(profile_metric(profile, sample->metric)->name);
        g_string_append_printf(key, " %u %s", labels->pid, labels->command);
        size_t depth;
        const LocationId *stack = profile_stack(profile, sample->stack, &depth);
        for (size_t level = 0; level < depth; level++) {
            const Location *location = profile_location(profile, stack[level]);
            g_string_append_printf(key, " %s+%" PRIx64,
                                   profile_module(profile, location->module)->path,
                                   location->offset);
        }
        g_assert_true(g_hash_table_contains(expected, key->str));
        g_assert_cmpuint(sample->value, ==,
                         GPOINTER_TO_SIZE(g_hash_table_lookup(expected, key->str)));
    }
}

static PerfForm form_number(unsigned number)
{
    static const unsigned compressions[] = {0, 81, 83};
    static const unsigned attr_sizes[] = {80, 128, 136, 200};
    return (PerfForm){number & 1, number & 2, number & 4, compressions[number / 8 % 3],
                      attr_sizes[below(G_N_ELEMENTS(attr_sizes))]};
}

TEST(every_form_gives_the_models_samples)
{
    for (unsigned number = 0; number < 48; number++) {
        g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autoptr(GBytes) bytes = random_recording(form_number(number), totals);
        g_autoptr(GError) error = NULL;
        g_autoptr(Profile) profile = format_read(&(Source){"test", .bytes = bytes}, &error);
        g_assert_no_error(error);
        g_assert_cmpstr(profile_fact(profile, "host"), ==, "testhost");
        assert_totals(profile, totals);
    }
}

static void count_warning(void *data, MessageLevel level, const char *text)
{
    *(int *)data += level == MESSAGE_WARNING && strstr(text, "cut short");
}

TEST(a_file_that_is_cut_anywhere_gives_what_it_has_with_a_warning)
{
    enum { PAST_THE_EVENTS = 700 };
    for (unsigned number = 0; number < 24; number += 8) {
        g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autoptr(GBytes) whole = random_recording(form_number(number), totals);
        size_t most = 0;
        for (size_t size = 8; size < g_bytes_get_size(whole); size += 1 + below(size / 16 + 1)) {
            g_autoptr(GBytes) bytes = g_bytes_new(g_bytes_get_data(whole, NULL), size);
            int warnings = 0;
            Monitor monitor = {count_warning, .data = &warnings, .cancel_fd = -1};
            g_autoptr(GError) error = NULL;
            g_autoptr(Profile) profile =
                format_read(&(Source){"test", .bytes = bytes, .monitor = &monitor}, &error);
            if (!profile) {
                g_assert_cmpuint(size, <, PAST_THE_EVENTS);
                assert_failure(error, ERROR_CORRUPT, "offset");
                continue;
            }
            g_assert_cmpint(warnings, ==, 1);
            g_assert_cmpuint(profile->samples->len, >=, most);
            most = profile->samples->len;
        }
        g_assert_cmpuint(most, >, g_hash_table_size(totals) / 2);
    }
}
