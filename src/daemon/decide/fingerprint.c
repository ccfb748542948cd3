#include "daemon/decide/fingerprint.h"

/* Enough for most of the time, and few enough that sampling noise stays small. */
enum { FUNCTIONS_KEPT = 128 };

static void clear_share(void *item)
{
    g_free(((FunctionShare *)item)->function);
}

GArray *fingerprint_new(void)
{
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(FunctionShare));
    g_array_set_clear_func(shares, clear_share);
    return shares;
}

static char *whole_function(const Profile *profile, const Sample *sample)
{
    size_t depth;
    size_t count = 0;
    const LocationId *stack = profile_stack(profile, sample->stack, &depth);
    const Frame *frames = depth > 0 ? profile_frames(profile, stack[0], &count) : NULL;
    if (count == 0 || !frames[count - 1].function)
        return NULL;
    const char *name = frames[count - 1].function;
    const char *suffix = strstr(name, " [clone ");
    return g_strndup(name, MIN(strcspn(name, "./"), suffix ? (size_t)(suffix - name) : SIZE_MAX));
}

static int larger_first(const void *left, const void *right)
{
    const FunctionShare *a = left;
    const FunctionShare *b = right;
    return a->share != b->share ? (a->share < b->share) - (a->share > b->share)
                                : strcmp(a->function, b->function);
}

GArray *fingerprint_of(const Profile *profile)
{
    GArray *shares = fingerprint_new();
    g_autoptr(GHashTable) index_plus_one = g_hash_table_new(g_str_hash, g_str_equal);
    double total = 0;
    for (size_t i = 0; i < profile->samples->len; i++) {
        const Sample *sample = profile_sample(profile, i);
        g_autofree char *function = whole_function(profile, sample);
        if (!function || sample->count == 0)
            continue;
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(index_plus_one, function));
        if (place == 0) {
            FunctionShare share = {g_steal_pointer(&function), 0};
            place = g_array_append_val(shares, share)->len;
            g_hash_table_insert(index_plus_one, share.function, GUINT_TO_POINTER(place));
        }
        g_array_index(shares, FunctionShare, place - 1).share += sample->count;
        total += sample->count;
    }
    g_array_sort(shares, larger_first);
    g_array_set_size(shares, MIN(shares->len, FUNCTIONS_KEPT));
    for (guint i = 0; i < shares->len; i++)
        g_array_index(shares, FunctionShare, i).share /= total;
    return shares;
}

/* The most that a function's share can be: one that is left out is no hotter than the last. */
static double bound_in(const GArray *shares, const char *function)
{
    for (guint i = 0; i < shares->len; i++) {
        const FunctionShare *share = &g_array_index(shares, FunctionShare, i);
        if (g_str_equal(share->function, function))
            return share->share;
    }
    bool is_cut = shares->len >= FUNCTIONS_KEPT;
    return is_cut ? g_array_index(shares, FunctionShare, shares->len - 1).share : 0;
}

static double share_lost(const GArray *from, const GArray *to)
{
    double lost = 0;
    for (guint i = 0; i < from->len; i++) {
        const FunctionShare *share = &g_array_index(from, FunctionShare, i);
        double difference = share->share - bound_in(to, share->function);
        lost += MAX(difference, 0);
    }
    return lost;
}

double fingerprint_distance(const GArray *before, const GArray *after)
{
    if (before->len == 0 || after->len == 0)
        return 0;
    double lost = share_lost(before, after);
    double gained = share_lost(after, before);
    return MAX(lost, gained);
}
