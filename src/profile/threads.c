#include "profile/threads.h"

#include "profile/grouping.h"

static uint32_t id_of(const Labels *labels)
{
    return labels->tid ?: labels->pid;
}

static int compare_labels(const void *left_id, const void *right_id, void *profile)
{
    const Labels *left = profile_labels(profile, *(const LabelsId *)left_id);
    const Labels *right = profile_labels(profile, *(const LabelsId *)right_id);
    if (id_of(left) != id_of(right))
        return id_of(left) < id_of(right) ? -1 : 1;
    return id_of(left) ? 0 : g_strcmp0(left->command, right->command);
}

static void clear_thread(void *item)
{
    g_free(((ThreadTotals *)item)->name);
}

static void label_thread(ThreadTotals *thread, const Labels *labels)
{
    const char *command = labels->command ?: UNKNOWN_NAME;
    g_free(thread->name);
    thread->labels = *labels;
    thread->name =
        id_of(labels) ? g_strdup_printf("%s (%u)", command, id_of(labels)) : g_strdup(command);
}

/* `values` is by labels. */
static void list_threads(Threads *threads, const Profile *profile, const uint64_t *values)
{
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(LabelsId));
    for (LabelsId id = 0; id < profile->labels->len; id++) {
        threads->of_labels[id] = ID_NONE;
        if (values[id] > 0)
            g_array_append_val(used, id);
    }
    g_array_sort_with_data(used, compare_labels, (void *)profile);
    uint64_t most = 0;
    for (size_t i = 0; i < used->len; i++) {
        const LabelsId *id = &g_array_index(used, LabelsId, i);
        if (i == 0 || compare_labels(id - 1, id, (void *)profile) != 0) {
            g_array_set_size(threads->all, threads->all->len + 1);
            most = 0;
        }
        uint32_t index = threads->of_labels[*id] = threads->all->len - 1;
        if (values[*id] > most)
            label_thread(&g_array_index(threads->all, ThreadTotals, index),
                         profile_labels(profile, *id));
        most = MAX(most, values[*id]);
    }
}

Threads *threads_new(const Profile *profile, MetricId metric)
{
    g_autofree uint64_t *values = g_new0(uint64_t, profile->labels->len);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        if (sample->metric == metric)
            values[sample->labels] = saturating_add(values[sample->labels], sample->value);
    }
    Threads *threads = g_new(Threads, 1);
    threads->all = g_array_new(FALSE, TRUE, sizeof(ThreadTotals));
    g_array_set_clear_func(threads->all, clear_thread);
    threads->of_labels = g_new(uint32_t, profile->labels->len);
    list_threads(threads, profile, values);
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        if (sample->metric != metric || sample->value == 0)
            continue;
        ThreadTotals *thread =
            &g_array_index(threads->all, ThreadTotals, threads->of_labels[sample->labels]);
        uint64_t *state = &thread->states[wall_state_of(profile, sample)];
        *state = saturating_add(*state, sample->value);
        thread->total = saturating_add(thread->total, sample->value);
    }
    return threads;
}

void threads_free(Threads *threads)
{
    g_array_unref(threads->all);
    g_free(threads->of_labels);
    g_free(threads);
}
