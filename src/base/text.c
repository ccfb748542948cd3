#include "base/text.h"

#include "base/bulk_text.h"

static bool is_printable(gunichar character)
{
    bool reorders_text = (character >= 0x202a && character <= 0x202e) ||
                         (character >= 0x2066 && character <= 0x2069);
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) && !reorders_text;
}

void text_append_printable(GString *out, const char *text)
{
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        if (plain > 0) {
            text_append(out, text, plain);
            text += plain;
        } else if (is_printable(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(out, text, next - text);
            text = next;
        } else {
            g_string_append_printf(out, "\\x%02x", (guchar)*text++);
        }
    }
}

char *text_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    text_append_printable(out, text);
    return g_string_free(out, FALSE);
}

char *text_join_command(char *const *argv)
{
    GString *out = g_string_new(NULL);
    for (size_t i = 0; argv[i]; i++) {
        const char *word = argv[i];
        size_t plain = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=./:,@%");
        g_autofree char *quoted = *word && !word[plain] ? g_strdup(word) : g_shell_quote(word);
        g_string_append_printf(out, "%s%s", i ? " " : "", quoted);
    }
    return g_string_free(out, FALSE);
}

GStrv text_split_command(const char *command, const char *what, GError **error)
{
    GStrv argv = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_shell_parse_argv(command, NULL, &argv, &cause))
        set_error(error, ERROR_USAGE, "%s is not a command: %s", what, cause->message);
    return argv;
}

typedef struct {
    const char *spellings; /* each between spaces */
    double factor;
} Unit;

/* Adds one number with its unit to `sum`, and returns what follows; NULL if there is none. */
static const char *add_term(const char *text, const Unit *units, bool needs_unit, double *sum)
{
    g_autofree char *digits = g_strndup(text, strspn(text, G_CSET_DIGITS "."));
    char *end;
    double number = g_ascii_strtod(digits, &end);
    if (end == digits || *end)
        return NULL;
    const char *unit = text + strlen(digits);
    unit += strspn(unit, " ");
    int length = (int)strspn(unit, G_CSET_a_2_z);
    g_autofree char *word = g_strdup_printf(" %.*s ", length, unit);
    if (length == 0 && (needs_unit || *unit))
        return NULL;
    for (; units->spellings; units++) {
        if (strstr(units->spellings, word)) {
            *sum += number * units->factor;
            return unit + length + strspn(unit + length, " ");
        }
    }
    return NULL;
}

/* One term, or several as in "1h 30m". */
static bool parse_quantity(const char *text, const Unit *units, double *value)
{
    g_autofree char *terms = g_strstrip(g_ascii_strdown(text, -1));
    *value = 0;
    const char *rest = add_term(terms, units, false, value);
    while (rest && *rest)
        rest = add_term(rest, units, true, value);
    return rest != NULL;
}

bool text_parse_duration(const char *text, double *seconds, GError **error)
{
    static const Unit units[] = {
        {"  s sec secs second seconds ", 1},
        {" ms ", 1e-3},
        {" m min mins minute minutes ", 60},
        {" h hr hrs hour hours ", 3600},
        {" d day days ", 86400},
        {" w week weeks ", 7 * 86400},
        {0},
    };
    /* Any duration must fit in 64 bits of nanoseconds. */
    if (!parse_quantity(text, units, seconds) || *seconds > 4e9)
        return fail(error, ERROR_USAGE, "'%s' is not a duration; write it like 30s, 1.5h or 7d",
                    text);
    return true;
}

bool text_parse_size(const char *text, uint64_t *bytes, GError **error)
{
    static const Unit units[] = {
        {"  b bytes ", 1},      {" k kb kib ", 0x1p10}, {" m mb mib ", 0x1p20},
        {" g gb gib ", 0x1p30}, {" t tb tib ", 0x1p40}, {0},
    };
    double value;
    if (!parse_quantity(text, units, &value) || value >= 0x1p63)
        return fail(error, ERROR_USAGE, "'%s' is not a size; write it like 512M or 4G", text);
    *bytes = (uint64_t)value;
    return true;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

bool text_parse_age_limit(const char *text, double *seconds, GError **error)
{
    /* Beside hours or seconds, as in 1h30m, it is clear. */
    if (matches("^[\\s\\d.]+m\\s*$", text) || matches("^[\\s\\d.]+m[\\s\\d.]+[dw]", text))
        return fail(
            error, ERROR_USAGE,
            "'%s' could be minutes or months; write min for minutes, or give days, as in 180d",
            text);
    if (!text_parse_duration(text, seconds, error))
        return false;
    return *seconds == 0 || matches("[a-z]", text) ||
           fail(error, ERROR_USAGE, "'%s' needs a unit: s, min, h, d or w, as in 30d", text);
}

bool text_parse_size_limit(const char *text, uint64_t *bytes, GError **error)
{
    if (!text_parse_size(text, bytes, error))
        return false;
    return !matches("[1-9]", text) || matches("[a-z]", text) ||
           fail(error, ERROR_USAGE, "'%s' needs a unit: B, K, M or G, as in 500M", text);
}

char *text_hex(const void *bytes, size_t size)
{
    GString *out = g_string_sized_new(size * 2);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(out, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(out, FALSE);
}
