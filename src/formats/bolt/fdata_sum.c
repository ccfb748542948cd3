#include "formats/bolt/bolt_input.h"

#include "base/cursor.h"

#include <inttypes.h>

typedef struct {
    uint64_t mispredicts;
    uint64_t count;
} BranchCounts;

/* KIND NAME OFFSET for each end of the branch. */
enum { BRANCH_FIELDS = 6 };

void fdata_sum_clear(FdataSum *sum)
{
    g_clear_pointer(&sum->counts, g_hash_table_unref);
    sum->total = 0;
}

static bool cut_last_number(char *line, uint64_t *number)
{
    char *space = strrchr(line, ' ');
    if (!space)
        return false;
    *space = '\0';
    return g_ascii_string_to_unsigned(space + 1, 10, 0, G_MAXINT64, number, NULL);
}

static size_t count_fields(const char *text)
{
    size_t fields = 1;
    for (; *text; text++) {
        if (text[0] == '\\' && text[1])
            text++;
        else if (*text == ' ')
            fields++;
    }
    return fields;
}

static void add_line(FdataSum *sum, char *line)
{
    BranchCounts read;
    if (!cut_last_number(line, &read.count) || !cut_last_number(line, &read.mispredicts) ||
        count_fields(line) != BRANCH_FIELDS)
        return;
    BranchCounts *known = g_hash_table_lookup(sum->counts, line);
    if (!known) {
        known = g_new0(BranchCounts, 1);
        g_hash_table_insert(sum->counts, g_strdup(line), known);
    }
    known->count = saturating_add(known->count, read.count);
    known->mispredicts = saturating_add(known->mispredicts, read.mispredicts);
    sum->total = saturating_add(sum->total, read.count);
}

void fdata_sum_add(FdataSum *sum, GBytes *fdata)
{
    if (!sum->counts)
        sum->counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Cursor lines = cursor_over(g_bytes_get_data(fdata, NULL), g_bytes_get_size(fdata));
    size_t length;
    for (const char *text; (text = cursor_until(&lines, '\n', &length));) {
        g_autofree char *line = g_strndup(text, length);
        add_line(sum, line);
    }
}

GBytes *fdata_sum_encode(const FdataSum *sum)
{
    GString *out = g_string_new(NULL);
    /* Sorted, so that the same runs give the same file and the same binary. */
    g_autoptr(GList) branches =
        sum->counts ? g_list_sort(g_hash_table_get_keys(sum->counts), (GCompareFunc)strcmp) : NULL;
    for (const GList *branch = branches; branch; branch = branch->next) {
        const BranchCounts *counts = g_hash_table_lookup(sum->counts, branch->data);
        g_string_append_printf(out, "%s %" PRIu64 " %" PRIu64 "\n", (const char *)branch->data,
                               counts->mispredicts, counts->count);
    }
    return g_string_free_to_bytes(out);
}
