#include "formats/lnt/answers.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum {
    LOWEST_PLAIN_EXPONENT = -4,
    HIGHEST_PLAIN_EXPONENT = 15,
    REPLACEMENT_CHARACTER = 0xfffd,
};

static void print_escape(GString *out, gunichar code)
{
    static const char special[] = "\"\\\b\f\n\r\t";
    const char *found = code <= '\\' ? strchr(special, (int)code) : NULL;
    if (found) {
        g_string_append_printf(out, "\\%c", "\"\\bfnrt"[found - special]);
        return;
    }
    g_autofree gunichar2 *units = g_ucs4_to_utf16(&code, 1, NULL, NULL, NULL);
    for (const gunichar2 *unit = units; *unit; unit++)
        g_string_append_printf(out, "\\u%04x", *unit);
}

static void print_string(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    while (*text) {
        gunichar code = g_utf8_get_char_validated(text, -1);
        bool is_valid = g_unichar_validate(code);
        if (g_ascii_isprint(*text) && *text != '"' && *text != '\\')
            g_string_append_c(out, *text);
        else
            print_escape(out, is_valid ? code : REPLACEMENT_CHARACTER);
        text = is_valid ? g_utf8_next_char(text) : text + 1;
    }
    g_string_append_c(out, '"');
}

static void format_double(char *text, double value, int decimals, char conversion)
{
    char format[sizeof "%.-2147483648e"];
    g_snprintf(format, sizeof format, "%%.%d%c", decimals, conversion);
    g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, format, value);
}

/* The shortest decimal that reads back as the same double. */
static void print_finite(GString *out, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    int decimals = 0;
    for (;; decimals++) {
        format_double(text, value, decimals, 'e');
        if (decimals == DBL_DECIMAL_DIG - 1 || g_ascii_strtod(text, NULL) == value)
            break;
    }
    int exponent = (int)g_ascii_strtoll(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= LOWEST_PLAIN_EXPONENT && exponent <= HIGHEST_PLAIN_EXPONENT)
        format_double(text, value, MAX(1, decimals - exponent), 'f');
    g_string_append(out, text);
}

static void print_number(GString *out, LntNumber number)
{
    const char *sign = number.value < 0 ? "-" : "";
    if (number.is_integer)
        g_string_append_printf(out, "%s%" PRIu64, sign, number.magnitude);
    else if (isnan(number.value))
        g_string_append(out, "NaN");
    else if (isinf(number.value))
        g_string_append_printf(out, "%sInfinity", sign);
    else
        print_finite(out, number.value);
}

static void print_counters(GString *out, const GArray *counters, size_t first, size_t count)
{
    g_string_append_c(out, '{');
    for (size_t i = 0; i < count; i++) {
        g_string_append(out, i ? ", " : "");
        print_string(out, lnt_counter(counters, first + i)->name);
        g_string_append(out, ": ");
        print_number(out, lnt_counter(counters, first + i)->number);
    }
    g_string_append_c(out, '}');
}

void lnt_print_totals(const LntProfile *profile, GString *out)
{
    print_counters(out, profile->counters, 0, profile->counters->len);
}

void lnt_print_functions(const LntProfile *profile, bool sort_keys, GString *out)
{
    g_autoptr(GPtrArray) functions =
        sort_keys ? lnt_sorted_functions(profile) : g_ptr_array_ref(profile->functions);
    bool length_is_first = profile->version == 2 && !sort_keys;
    g_string_append_c(out, '{');
    for (size_t i = 0; i < functions->len; i++) {
        const LntFunction *function = functions->pdata[i];
        g_autoptr(GArray) counters =
            sort_keys ? lnt_sorted_counters(function->counters) : g_array_ref(function->counters);
        g_string_append(out, i ? ", " : "");
        print_string(out, function->name);
        g_string_append(out, ": {");
        if (length_is_first)
            g_string_append_printf(out, "\"length\": %zu, ", function->length);
        g_string_append(out, "\"counters\": ");
        print_counters(out, counters, 0, counters->len);
        if (!length_is_first)
            g_string_append_printf(out, ", \"length\": %zu", function->length);
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, '}');
}

void lnt_print_code(const LntFunction *function, GString *out)
{
    g_string_append_c(out, '[');
    for (size_t i = 0; i < function->instructions->len; i++) {
        const LntInstruction *instruction = lnt_instruction(function, i);
        g_string_append(out, i ? ", [" : "[");
        print_counters(out, function->line_counters, instruction->first_counter,
                       instruction->counter_count);
        g_string_append_printf(out, ", %" PRIu64 ", ", instruction->address);
        print_string(out, instruction->text);
        g_string_append_c(out, ']');
    }
    g_string_append_c(out, ']');
}
