#include "profile/id_filter.h"

#include "profile/merge.h"

bool id_filter_is_used(const Filter *filter)
{
    for (GStrv thread = filter->threads; thread && *thread; thread++) {
        if (g_regex_match_simple("^[0-9, ]+$", *thread, G_REGEX_RAW, 0))
            return true;
    }
    return filter->pids != NULL;
}

static const char *thread_name(const Profile *profile, const Sample *sample)
{
    return profile_labels(profile, sample->labels)->command;
}

static bool has_one_of_names(const Profile *profile, const Sample *sample, void *names)
{
    const char *name = thread_name(profile, sample);
    return name && g_hash_table_contains(names, name);
}

static Profile *keep_named(const Profile *profile, GHashTable *names)
{
    Profile *kept = profile_new();
    profile_merge(kept, profile, &(MergeOptions){.keep_sample = has_one_of_names, .data = names});
    return kept;
}

/* The threads of `other` that are named as those of `chosen`, which was filtered from `whole`. */
static Profile *find_namesakes(const Profile *whole, const Profile *chosen, const Profile *other)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < chosen->samples->len; i++) {
        const char *name = thread_name(chosen, profile_sample(chosen, i));
        if (!name)
            return NULL;
        g_hash_table_add(names, (char *)name);
    }
    g_autoptr(Profile) same_side = keep_named(whole, names);
    g_autoptr(Profile) namesakes = keep_named(other, names);
    bool names_choose_alike = same_side->samples->len == chosen->samples->len;
    return names_choose_alike && namesakes->samples->len > 0 ? g_steal_pointer(&namesakes) : NULL;
}

static bool fail_as_lacking(const char *side, GError **error)
{
    return fail(error, ERROR_NOT_FOUND,
                "the %s profile has no process or thread with that number, and its name does not "
                "tell which one to take; give each run's number, as in --thread 101,202",
                side);
}

static void replace(Profile **profile, Profile *successor)
{
    profile_free(*profile);
    *profile = successor;
}

bool id_filter_apply_to_pair(const Filter *filter, Profile **before, Profile **after,
                             const Monitor *monitor, GError **error)
{
    const Filter ids = {.pids = filter->pids, .threads = filter->threads};
    g_autoptr(Profile) earlier = filter_apply(&ids, *before);
    g_autoptr(Profile) later = filter_apply(&ids, *after);
    if (earlier->samples->len == 0 && later->samples->len == 0)
        return fail(error, ERROR_NOT_FOUND,
                    "neither profile has samples of that process or thread; 'perfsmith report --by "
                    "thread' shows what is there");
    if (earlier->samples->len == 0 || later->samples->len == 0) {
        bool earlier_lacks = earlier->samples->len == 0;
        const char *side = earlier_lacks ? "earlier" : "later";
        Profile *namesakes = earlier_lacks ? find_namesakes(*after, later, *before)
                                           : find_namesakes(*before, earlier, *after);
        if (!namesakes)
            return fail_as_lacking(side, error);
        monitor_note(monitor, "the %s profile has other numbers, so its threads are taken by name",
                     side);
        replace(earlier_lacks ? &earlier : &later, namesakes);
    }
    replace(before, g_steal_pointer(&earlier));
    replace(after, g_steal_pointer(&later));
    return true;
}
