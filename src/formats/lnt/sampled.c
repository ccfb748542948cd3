#include "formats/lnt/sampled.h"

#include "base/order.h"
#include "profile/profile.h"

SampledCode *sampled_code_new(const char *name)
{
    SampledCode *code = g_new(SampledCode, 1);
    *code = (SampledCode){name, g_array_new(FALSE, FALSE, sizeof(Hit)),
                          g_array_new(FALSE, FALSE, sizeof(TextLine))};
    return code;
}

void sampled_code_free(SampledCode *code)
{
    g_array_unref(code->hits);
    g_array_unref(code->lines);
    g_free(code);
}

void sort_by_address(GArray *items)
{
    g_array_sort(items, compare_u64);
}

const char *lnt_intern_clean(LntProfile *profile, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return lnt_intern(profile, g_strdelimit(valid, "\n", ' '));
}

void sampled_code_add_listing(SampledCode *code, LntProfile *profile, const Listing *listing)
{
    for (size_t i = 0; i < listing->instructions->len; i++) {
        const ListedInstruction *listed =
            &g_array_index(listing->instructions, ListedInstruction, i);
        /* LNT keeps the blank that objdump puts before an instruction. */
        g_autofree char *text =
            g_strconcat(g_ascii_isspace(listed->text[0]) ? "" : "\t", listed->text, NULL);
        TextLine line = {listed->address, lnt_intern_clean(profile, text)};
        g_array_append_val(code->lines, line);
    }
}

static void add_hit(const GArray *hits, size_t index, uint64_t *sums)
{
    const Hit *hit = &g_array_index(hits, Hit, index);
    sums[hit->counter] = saturating_add(sums[hit->counter], hit->value);
}

bool sampled_code_is_hot(const SampledCode *code, const GArray *totals)
{
    g_autofree uint64_t *sums = g_new0(uint64_t, totals->len);
    for (size_t i = 0; i < code->hits->len; i++)
        add_hit(code->hits, i, sums);
    for (size_t i = 0; i < totals->len; i++) {
        if (sums[i] > 0 &&
            (double)sums[i] / lnt_counter(totals, i)->number.value > LNT_FUNCTION_CUT_OFF)
            return true;
    }
    return false;
}

static LntCounter share(const LntCounter *total, uint64_t part, double whole)
{
    return (LntCounter){total->name, {100.0 * (double)part / whole}};
}

/* A sample between two listed addresses belongs to the instruction before it. */
static void add_lines(LntFunction *function, const SampledCode *code, const GArray *totals,
                      const uint64_t *function_sums)
{
    g_autofree uint64_t *sums = g_new0(uint64_t, totals->len);
    const TextLine *lines = (const TextLine *)code->lines->data;
    sort_by_address(code->hits);
    for (size_t i = 0, next = 0; i < code->lines->len; i++) {
        bool is_last = i + 1 == code->lines->len;
        for (; next < code->hits->len; next++) {
            if (!is_last && g_array_index(code->hits, Hit, next).address >= lines[i + 1].address)
                break;
            add_hit(code->hits, next, sums);
        }
        lnt_add_instruction(function, lines[i].address, lines[i].text);
        for (size_t j = 0; j < totals->len; j++) {
            if (sums[j] == 0)
                continue;
            LntCounter counter = share(lnt_counter(totals, j), sums[j], (double)function_sums[j]);
            lnt_add_line_counter(function, &counter);
            sums[j] = 0;
        }
    }
}

static void add_function(LntProfile *profile, const GArray *totals, SampledCode *const *pieces,
                         size_t count)
{
    g_autofree uint64_t *sums = g_new0(uint64_t, totals->len);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < pieces[i]->hits->len; j++)
            add_hit(pieces[i]->hits, j, sums);
    }
    LntFunction *function = lnt_add_function(profile, pieces[0]->name);
    for (size_t i = 0; i < totals->len; i++) {
        const LntCounter *total = lnt_counter(totals, i);
        if (sums[i] == 0)
            continue;
        LntCounter counter = share(total, sums[i], total->number.value);
        g_array_append_val(function->counters, counter);
    }
    for (size_t i = 0; i < count; i++)
        add_lines(function, pieces[i], totals, sums);
}

static int compare_pieces(const void *left, const void *right)
{
    const SampledCode *first = *(SampledCode *const *)left;
    const SampledCode *second = *(SampledCode *const *)right;
    int order = strcmp(first->name, second->name);
    if (order != 0 || first->lines->len == 0 || second->lines->len == 0)
        return order ? order : (first->lines->len > 0) - (second->lines->len > 0);
    return compare_u64(first->lines->data, second->lines->data);
}

void lnt_add_sampled(LntProfile *profile, const GArray *totals, GPtrArray *pieces)
{
    for (size_t i = 0; i < totals->len; i++) {
        if (lnt_counter(totals, i)->number.magnitude > 0)
            g_array_append_vals(profile->counters, lnt_counter(totals, i), 1);
    }
    g_ptr_array_sort(pieces, compare_pieces);
    SampledCode *const *sorted = (SampledCode *const *)pieces->pdata;
    for (size_t first = 0, end = 0; first < pieces->len; first = end) {
        while (end < pieces->len && sorted[end]->name == sorted[first]->name)
            end++;
        add_function(profile, totals, sorted + first, end - first);
    }
}
