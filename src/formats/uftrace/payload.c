#include "formats/uftrace/payload.h"

#include "formats/uftrace/short_name.h"

#include <fnmatch.h>

#define REGEX_CHARACTERS ".?*+-^$|()[]{}"

enum { VALUE_ALIGNMENT = 4, PAYLOAD_ALIGNMENT = 8, MAX_VALUES = 256, SLOT_BYTES = 24 };

typedef struct {
    char slot[SLOT_BYTES]; /* "arg1", "fparg2", "%rdi": a later value for it replaces this one */
    uint32_t size;
    bool is_string;
    bool is_from_exact_name;
} Value;

/* "PATTERN@ITEM,ITEM", where an item is a value or names a module. */
typedef struct {
    char *pattern;
    GRegex *regex;
    bool is_glob;
    GStrv items;
} Rule;

typedef struct {
    GPtrArray *given;    /* of Rule: -A or -R */
    GPtrArray *built_in; /* of Rule: what uftrace knows of common library functions */
} RuleSet;

struct PayloadRules {
    RuleSet sets[2]; /* for entries, for exits */
    char *directory;
    bool is_automatic;
    uint32_t word_size;
    GHashTable *debug_specs; /* by image: a table from "A:OFFSET" or "R:OFFSET" to items */
};

static void free_rule(void *data)
{
    Rule *rule = data;
    g_free(rule->pattern);
    g_clear_pointer(&rule->regex, g_regex_unref);
    g_strfreev(rule->items);
    g_free(rule);
}

static GPtrArray *parse_rules(const char *text, bool uses_globs)
{
    GPtrArray *rules = g_ptr_array_new_with_free_func(free_rule);
    g_auto(GStrv) entries = g_strsplit(text ? text : "", ";", -1);
    for (char **entry = entries; *entry; entry++) {
        char *items = *entry;
        Rule *rule = g_new0(Rule, 1);
        rule->pattern = uftrace_short_name(strsep(&items, "@"));
        rule->items = g_strsplit(items ? items : "", ",", MAX_VALUES);
        if (strpbrk(rule->pattern, REGEX_CHARACTERS) &&
            !g_str_has_prefix(rule->pattern, "operator ")) {
            rule->is_glob = uses_globs;
            rule->regex = uses_globs ? NULL : g_regex_new(rule->pattern, G_REGEX_RAW, 0, NULL);
        }
        g_ptr_array_add(rules, rule);
    }
    return rules;
}

PayloadRules *payload_rules_new(const UftraceInfo *info, const char *directory)
{
    bool uses_globs = g_strcmp0(uftrace_info_value(info, "pattern_type"), "glob") == 0;
    PayloadRules *rules = g_new0(PayloadRules, 1);
    rules->sets[0].given = parse_rules(uftrace_info_value(info, "argspec"), uses_globs);
    rules->sets[0].built_in = parse_rules(uftrace_info_value(info, "argauto"), false);
    rules->sets[1].given = parse_rules(uftrace_info_value(info, "retspec"), uses_globs);
    rules->sets[1].built_in = parse_rules(uftrace_info_value(info, "retauto"), false);
    rules->directory = g_strdup(directory);
    rules->is_automatic = g_strcmp0(uftrace_info_value(info, "auto-args"), "1") == 0;
    rules->word_size = info->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
    rules->debug_specs =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    return rules;
}

void payload_rules_free(PayloadRules *rules)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules->sets); i++) {
        g_ptr_array_unref(rules->sets[i].given);
        g_ptr_array_unref(rules->sets[i].built_in);
    }
    g_free(rules->directory);
    g_hash_table_unref(rules->debug_specs);
    g_free(rules);
}

static bool is_return_value(const char *item)
{
    return g_str_has_prefix(item, "retval");
}

static bool is_value(const char *item)
{
    const char *rest = g_str_has_prefix(item, "fp") ? item + strlen("fp") : item;
    return is_return_value(item) ||
           (g_str_has_prefix(rest, "arg") && g_ascii_isdigit(rest[strlen("arg")]));
}

/* "arg1", "arg2/s", "fparg1/80%stack+1", "arg3/t24:Name%rdi+rsi", "retval/i32" */
static Value parse_value(const char *item, uint32_t word_size)
{
    size_t name_length = strcspn(item, "/%");
    const char *format = item[name_length] == '/' ? item + name_length + 1 : "";
    const char *place = strchr(item, '%');
    bool is_float = item[0] == 'f' || format[0] == 'f';
    Value value = {.is_string = format[0] == 's' || format[0] == 'S'};
    if (place)
        g_strlcpy(value.slot, place, sizeof value.slot);
    else
        g_snprintf(value.slot, sizeof value.slot, "%s%.*s", is_float && item[0] != 'f' ? "fp" : "",
                   (int)MIN(name_length, SLOT_BYTES), item);

    const char *digits = g_ascii_isalpha(format[0]) ? format + 1 : format;
    uint64_t number = g_ascii_strtoull(digits, NULL, 10);
    if (format[0] == 't')
        value.size = MIN(number, UINT16_MAX);
    else if (g_ascii_isdigit(digits[0]))
        value.size = MIN(number, UINT16_MAX) / CHAR_BIT;
    else if (format[0] == 'c')
        value.size = 1;
    else
        value.size = is_float ? sizeof(double) : word_size;
    return value;
}

static void add_value(GArray *layout, Value value)
{
    for (size_t i = 0; i < layout->len; i++) {
        Value *old = &g_array_index(layout, Value, i);
        if (g_ascii_strcasecmp(old->slot, value.slot) != 0)
            continue;
        if (value.is_from_exact_name || !old->is_from_exact_name)
            *old = value;
        return;
    }
    if (layout->len < MAX_VALUES)
        g_array_append_val(layout, value);
}

/* What is asked for: one side of one function. */
typedef struct {
    PayloadRules *rules;
    CodePlace place;
    const char *name;
    bool is_exit;
} Question;

/* Whether there was any value among the items. */
static bool add_items(const Question *question, GArray *layout, char **items, bool is_exact)
{
    bool has_value = false;
    for (; *items; items++) {
        if (!is_value(*items))
            continue;
        has_value = true;
        Value value = parse_value(*items, question->rules->word_size);
        value.is_from_exact_name = is_exact;
        if (is_return_value(*items) == question->is_exit)
            add_value(layout, value);
    }
    return has_value;
}

static bool rule_applies(const Rule *rule, const Question *question)
{
    bool matches = rule->regex     ? g_regex_match(rule->regex, question->name, 0, NULL)
                   : rule->is_glob ? fnmatch(rule->pattern, question->name, 0) == 0
                                   : g_str_equal(rule->pattern, question->name);
    for (char **item = rule->items; matches && *item; item++) {
        if (is_value(*item) || g_str_equal(*item, "auto-args"))
            continue;
        g_autofree char *module = g_path_get_basename(question->place.image->path);
        matches = g_ascii_strcasecmp(*item, "plt") == 0 ? question->place.symbol->is_library_call
                                                        : g_str_has_prefix(module, *item);
    }
    return matches;
}

/* "F: OFFSET NAME" opens a function, with "A: @ITEMS" and "R: @ITEMS" below it. */
static GHashTable *read_debug_specs(const char *directory, const Image *image)
{
    GHashTable *specs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *name = g_strconcat(image->stem, ".dbg", NULL);
    g_autofree char *text = uftrace_read_text(directory, name, 0, NULL);
    char *rest = text;
    uint64_t offset = 0;
    for (char *line; (line = uftrace_next_line(&rest));) {
        if (g_str_has_prefix(line, "F: "))
            offset = g_ascii_strtoull(line + strlen("F: "), NULL, 16);
        else if (g_str_has_prefix(line, "A: @") || g_str_has_prefix(line, "R: @"))
            g_hash_table_insert(specs, g_strdup_printf("%c:%" G_GUINT64_FORMAT, line[0], offset),
                                g_strdup(line + strlen("A: @")));
    }
    return specs;
}

static const char *find_debug_spec(const Question *question)
{
    PayloadRules *rules = question->rules;
    Image *image = question->place.image;
    GHashTable *specs = g_hash_table_lookup(rules->debug_specs, image);
    if (!specs) {
        specs = read_debug_specs(rules->directory, image);
        g_hash_table_insert(rules->debug_specs, image, specs);
    }
    g_autofree char *key = g_strdup_printf("%c:%" G_GUINT64_FORMAT, question->is_exit ? 'R' : 'A',
                                           question->place.symbol->start);
    return g_hash_table_lookup(specs, key);
}

static void add_automatic_values(const Question *question, GArray *layout)
{
    const char *spec = find_debug_spec(question);
    if (spec) {
        g_auto(GStrv) items = g_strsplit(spec, ",", MAX_VALUES);
        add_items(question, layout, items, false);
        return;
    }
    const GPtrArray *built_in = question->rules->sets[question->is_exit].built_in;
    for (size_t i = 0; i < built_in->len; i++) {
        const Rule *rule = built_in->pdata[i];
        if (g_str_equal(rule->pattern, question->name))
            add_items(question, layout, rule->items, false);
    }
}

GArray *payload_layout(PayloadRules *rules, CodePlace place, const char *name, bool is_exit)
{
    GArray *layout = g_array_new(FALSE, FALSE, sizeof(Value));
    if (!place.symbol)
        return layout;
    Question question = {rules, place, name, is_exit};
    const GPtrArray *given = rules->sets[is_exit].given;
    for (size_t i = 0; i < given->len; i++) {
        const Rule *rule = given->pdata[i];
        if (!rule_applies(rule, &question))
            continue;
        bool has_values = add_items(&question, layout, rule->items, !rule->regex && !rule->is_glob);
        if (!has_values && layout->len == 0)
            add_automatic_values(&question, layout);
    }
    if (layout->len == 0 && rules->is_automatic)
        add_automatic_values(&question, layout);
    return layout;
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* The size of the counted string that comes next, with its count. */
static bool peek_string_size(Stream *stream, uint64_t *size, GError **error)
{
    if (!stream_want(stream, sizeof(uint16_t), error))
        return false;
    Cursor ahead = stream->window;
    *size = sizeof(uint16_t) + cursor_u16(&ahead);
    return true;
}

bool payload_skip(const GArray *layout, Stream *stream, bool *is_whole, GError **error)
{
    uint64_t sum = 0;
    *is_whole = true;
    for (size_t i = 0; i < layout->len && *is_whole; i++) {
        const Value *value = &g_array_index(layout, Value, i);
        uint64_t size = value->size;
        if (value->is_string && !peek_string_size(stream, &size, error))
            return false;
        size = round_up(size, VALUE_ALIGNMENT);
        sum += size;
        *is_whole = stream_skip(stream, size);
    }
    *is_whole = *is_whole && stream_skip(stream, round_up(sum, PAYLOAD_ALIGNMENT) - sum);
    return true;
}

bool payload_skip_event(Stream *stream, bool *is_whole, GError **error)
{
    uint64_t size;
    if (!peek_string_size(stream, &size, error))
        return false;
    *is_whole = stream_skip(stream, round_up(size, PAYLOAD_ALIGNMENT));
    return true;
}
