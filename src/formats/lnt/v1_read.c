/* Version 1: one zlib stream of one pickle. */
#include "formats/compress.h"
#include "formats/lnt/pickle.h"
#include "formats/lnt/versions.h"

enum { ITEM_COUNTERS, ITEM_ADDRESS, ITEM_TEXT, ITEM_COUNT };

typedef struct {
    LntProfile *profile;
    Pickle *pickle;
    const char *counters_key;
    const char *data_key;
    const char *functions_key;
} V1Reader;

static const PickleValue empty_dict = {PICKLE_DICT};
static const PickleValue empty_list = {PICKLE_LIST};

static const PickleValue *member_or(const V1Reader *reader, const PickleValue *dict,
                                    const char *key, const PickleValue *absent)
{
    const PickleValue *value = pickle_lookup(reader->pickle, dict, key);
    return value ? value : absent;
}

/* Adds the dict to the profile's size, if it is one of numbers. */
static bool check_counters(V1Reader *reader, const PickleValue *dict)
{
    if (dict->kind != PICKLE_DICT)
        return false;
    for (size_t i = 0; i < dict->length; i += 2) {
        if (pickle_item(reader->pickle, dict, i + 1)->kind != PICKLE_NUMBER)
            return false;
        reader->profile->size.counters++;
        reader->profile->size.text_bytes += pickle_item(reader->pickle, dict, i)->length;
    }
    return true;
}

static bool check_instruction(V1Reader *reader, const PickleValue *item)
{
    if (item->kind != PICKLE_LIST || item->length != ITEM_COUNT)
        return false;
    const PickleValue *address = pickle_item(reader->pickle, item, ITEM_ADDRESS);
    const PickleValue *text = pickle_item(reader->pickle, item, ITEM_TEXT);
    reader->profile->size.instructions++;
    reader->profile->size.text_bytes += text->length;
    return address->kind == PICKLE_NUMBER && address->number.is_integer &&
           address->number.value >= 0 && text->kind == PICKLE_STRING &&
           check_counters(reader, pickle_item(reader->pickle, item, ITEM_COUNTERS));
}

/* A small pickle can share one list many times over, so all is measured before any is copied. */
static bool check_function(V1Reader *reader, const char *name, const PickleValue *function,
                           GError **error)
{
    const PickleValue *data = member_or(reader, function, reader->data_key, &empty_list);
    if (function->kind != PICKLE_DICT || data->kind != PICKLE_LIST ||
        !check_counters(reader, member_or(reader, function, reader->counters_key, &empty_dict)))
        return fail(error, ERROR_CORRUPT,
                    "function '%s' is not a dict of 'counters' (numbers) and 'data' (a list)",
                    name);
    for (size_t i = 0; i < data->length; i++) {
        if (!check_instruction(reader, pickle_item(reader->pickle, data, i)))
            return fail(error, ERROR_CORRUPT,
                        "instruction %zu of function '%s' is not (counters, address, text)", i,
                        name);
        if (!lnt_size_within_limits(&reader->profile->size, error))
            return false;
    }
    return lnt_size_within_limits(&reader->profile->size, error);
}

static LntCounter counter_at(const V1Reader *reader, const PickleValue *dict, size_t index)
{
    return (LntCounter){pickle_item(reader->pickle, dict, index)->text,
                        pickle_item(reader->pickle, dict, index + 1)->number};
}

static void copy_counters(const V1Reader *reader, const PickleValue *dict, GArray *counters)
{
    for (size_t i = 0; i < dict->length; i += 2) {
        LntCounter counter = counter_at(reader, dict, i);
        g_array_append_val(counters, counter);
    }
}

static void copy_function(const V1Reader *reader, const char *name, const PickleValue *dict)
{
    const Pickle *pickle = reader->pickle;
    LntFunction *function = lnt_add_function(reader->profile, name);
    copy_counters(reader, member_or(reader, dict, reader->counters_key, &empty_dict),
                  function->counters);
    const PickleValue *data = member_or(reader, dict, reader->data_key, &empty_list);
    for (size_t i = 0; i < data->length; i++) {
        const PickleValue *item = pickle_item(pickle, data, i);
        lnt_add_instruction(function, pickle_item(pickle, item, ITEM_ADDRESS)->number.magnitude,
                            pickle_item(pickle, item, ITEM_TEXT)->text);
        const PickleValue *counters = pickle_item(pickle, item, ITEM_COUNTERS);
        for (size_t j = 0; j < counters->length; j += 2) {
            LntCounter counter = counter_at(reader, counters, j);
            lnt_add_line_counter(function, &counter);
        }
    }
}

static bool copy_root(V1Reader *reader, const PickleValue *root, GError **error)
{
    const Pickle *pickle = reader->pickle;
    const PickleValue *totals = pickle_lookup(pickle, root, reader->counters_key);
    const PickleValue *functions = pickle_lookup(pickle, root, reader->functions_key);
    if (!totals || !functions || !check_counters(reader, totals) || functions->kind != PICKLE_DICT)
        return fail(error, ERROR_CORRUPT, "%s the dicts 'counters' (of numbers) and 'functions'",
                    pickle->is_cut ? "it is cut short before" : "its pickle does not hold");
    for (size_t i = 0; i < functions->length; i += 2) {
        if (!check_function(reader, pickle_item(pickle, functions, i)->text,
                            pickle_item(pickle, functions, i + 1), error))
            return false;
    }
    const PickleValue *format =
        pickle_lookup(pickle, root, lnt_intern(reader->profile, "disassembly-format"));
    if (format && format->kind == PICKLE_STRING)
        reader->profile->disassembly_format = format->text;
    copy_counters(reader, totals, reader->profile->counters);
    for (size_t i = 0; i < functions->length; i += 2)
        copy_function(reader, pickle_item(pickle, functions, i)->text,
                      pickle_item(pickle, functions, i + 1));
    return true;
}

/*
 * A cut pickle leaves the root at the bottom of its stack, and above it the keys and values that
 * were still to be stored: the root's, and after "functions" that dict's. Stores the whole ones.
 */
static void salvage(const V1Reader *reader)
{
    Pickle *pickle = reader->pickle;
    const uint32_t *stack = (const uint32_t *)pickle->stack->data;
    uint32_t dict = stack[0];
    for (size_t i = 1; i + 1 < pickle->stack->len; i += 2) {
        const PickleValue *key = pickle_value(pickle, stack[i]);
        const PickleValue *value = pickle_value(pickle, stack[i + 1]);
        bool is_whole_function = pickle_lookup(pickle, value, reader->counters_key) &&
                                 pickle_lookup(pickle, value, reader->data_key);
        if (pickle_value(pickle, dict)->kind != PICKLE_DICT || key->kind != PICKLE_STRING ||
            (dict != stack[0] && !is_whole_function))
            return;
        pickle_set_item(pickle, dict, stack[i], stack[i + 1]);
        if (dict == stack[0] && key->text == reader->functions_key)
            dict = stack[i + 1];
    }
}

LntProfile *lnt_v1_read(GBytes *content, GError **error)
{
    g_autoptr(LntProfile) profile = lnt_profile_new(1);
    g_autoptr(GBytes) plain = inflate_bytes(content, LNT_MAX_DECOMPRESSED, &profile->is_cut, error);
    g_autoptr(Pickle) pickle = plain ? pickle_parse(plain, profile->strings, error) : NULL;
    if (!pickle)
        return NULL;
    if (pickle->stack->len == 0) {
        set_error(error, ERROR_CORRUPT, "it is cut short before any content");
        return NULL;
    }
    V1Reader reader = {profile, pickle, lnt_intern(profile, "counters"),
                       lnt_intern(profile, "data"), lnt_intern(profile, "functions")};
    profile->is_cut |= pickle->is_cut;
    if (pickle->is_cut)
        salvage(&reader);
    uint32_t root =
        g_array_index(pickle->stack, uint32_t, pickle->is_cut ? 0 : pickle->stack->len - 1);
    return copy_root(&reader, pickle_value(pickle, root), error) ? g_steal_pointer(&profile) : NULL;
}
