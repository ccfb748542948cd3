#include "trace/inputs/numbers.h"

#include "trace/inputs/parameters.h"

#include <math.h>

enum { EXACT_DIGITS = 15 };

static bool matches(const char *pattern, const char *cell)
{
    return g_regex_match_simple(pattern, cell, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

static char *without_exponent(const char *number)
{
    double value = g_ascii_strtod(number, NULL);
    double magnitude = value != 0 ? floor(log10(fabs(value))) : 0;
    if (!(fabs(magnitude) < EXACT_DIGITS))
        return g_strdup(number);
    char *text = g_strdup_printf("%.*f", EXACT_DIGITS - (int)magnitude, value);
    size_t length = strlen(text);
    while (text[length - 1] == '0')
        length--;
    text[length - (text[length - 1] == '.')] = '\0';
    return text;
}

char *number_from_json(const char *number)
{
    if (strpbrk(number, "eE"))
        return without_exponent(number);
    const char *point = strchr(number, '.');
    bool is_whole = point && point[1 + strspn(point + 1, "0")] == '\0';
    return is_whole ? g_strndup(number, point - number) : g_strdup(number);
}

static bool has_digit_groups(const char *cell, char separator)
{
    /* One point alone is a decimal point, unless semicolons show that commas may be. */
    if (separator != ';' && parameter_is_number(cell))
        return false;
    return matches("^-?[1-9]\\d{0,2}(([,.' ]|\\xe2\\x80[\\xaf\\x99])\\d{3})+([.,]\\d+)?$", cell) &&
           !matches("^\\d+(\\.\\d+){3}$", cell);
}

char *number_from_cell(const char *cell, char separator, GError **error)
{
    /* Full-width digits, with their minus and point, as East Asian keyboards type them. */
    g_autofree char *narrow = NULL;
    if (matches("^(\\xef\\xbc[\\x8d\\x8e\\x90-\\x99]|[-.0-9])+$", cell))
        cell = narrow = g_utf8_normalize(cell, -1, G_NORMALIZE_NFKC);
    bool is_whole_number = cell[strspn(cell, "-0123456789")] == '\0';
    if (is_whole_number || !g_ascii_isdigit(cell[*cell == '-']))
        return g_strdup(cell);
    if (has_digit_groups(cell, separator)) {
        set_error(error, ERROR_CORRUPT,
                  "'%s' may have thousands separators; save numbers without them, or give "
                  "--literal to pass cells as they are",
                  cell);
        return NULL;
    }
    g_autofree char *text = g_strdup(cell);
    if (separator != ',' && matches("^-?\\d+,\\d+([eE][+-]\\d+)?$", text))
        *strchr(text, ',') = '.';
    if (parameter_is_number(text) || matches("^-?\\d(\\.\\d+)?[eE][+-]\\d+$", text))
        return number_from_json(text);
    return g_steal_pointer(&text);
}
