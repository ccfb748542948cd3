#include "formats/perf_script/line.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"
#define INLINED_MARK " (inlined)"
#define RECORD_PREFIX "PERF_RECORD_"

enum {
    ADDRESS_WIDTH = 16,
    PERIOD_WIDTH = 10,
    /* A thread's name may have blanks, but only 15 bytes. */
    MOST_WORDS_BEFORE_EVENT = 16,
};

typedef struct {
    char *start;
    size_t length; /* 0 at the end of the line */
    size_t width;  /* of its field, if it is aligned to the right after one blank */
} Word;

static Word word_after(Word word)
{
    char *end = word.start + word.length;
    size_t blanks = strspn(end, BLANKS);
    size_t length = strcspn(end + blanks, BLANKS);
    return (Word){end + blanks, length, blanks + length - (word.length > 0 && blanks > 0)};
}

static Word first_word(const char *line)
{
    return word_after((Word){(char *)line});
}

static bool is_made_of(Word word, const char *characters)
{
    return word.length > 0 && strspn(word.start, characters) >= word.length;
}

static bool is_address(Word word)
{
    return word.length <= ADDRESS_WIDTH && is_made_of(word, HEX_DIGITS);
}

static bool ends_with(Word word, char last)
{
    return word.length > 1 && word.start[word.length - 1] == last;
}

/* "123.456789:" */
static bool is_time(Word word)
{
    size_t whole = strspn(word.start, DIGITS);
    return whole > 0 && word.start[whole] == '.' && ends_with(word, ':') &&
           whole + strspn(word.start + whole + 1, DIGITS) + 2 == word.length;
}

static bool is_cpu(Word word)
{
    return *word.start == '[' && ends_with(word, ']') &&
           strspn(word.start + 1, "-" DIGITS) + 2 == word.length;
}

/* "12", "-1" or "12/14" */
static bool is_ids(Word word)
{
    return is_made_of(word, "-/" DIGITS) && g_ascii_isdigit(word.start[word.length - 1]);
}

static bool has_time(const char *line)
{
    Word word = first_word(line);
    for (int i = 0; word.length && i < MOST_WORDS_BEFORE_EVENT; i++, word = word_after(word)) {
        if (is_time(word))
            return true;
    }
    return false;
}

bool script_line_is_frame(const char *line, bool expects_frames)
{
    if (!g_ascii_isspace(*line) || !is_address(first_word(line)))
        return false;
    return *line == '\t' || (expects_frames && !has_time(line));
}

bool script_frame_is_padded(const char *line)
{
    Word address = first_word(line);
    return address.width > ADDRESS_WIDTH && word_after(address).length > 0;
}

/* Symbols have brackets too: "std::function<int (int)>::operator()", "f (app.js:1)". */
static char *find_binary(char *text)
{
    char *last = NULL;
    char *found = NULL;
    for (char *at = text; (at = strstr(at, " (")); last = at++) {
        if (at[2] == '/' || at[2] == '[' || g_str_has_prefix(at, INLINED_MARK))
            found = at;
    }
    if (found || !last)
        return found;
    const char *end = last + 2 + strcspn(last + 2, " ,:*&)");
    bool is_file_name = memchr(last, '.', end - last) || g_str_equal(last, " (unknown)");
    return g_str_equal(end, ")") && is_file_name ? last : NULL;
}

static void cut_offset(char *name)
{
    char *plus = strrchr(name, '+');
    if (plus && g_str_has_prefix(plus, "+0x") && !plus[3 + strspn(plus + 3, HEX_DIGITS)])
        *plus = '\0';
}

static const char *known_name(char *name)
{
    cut_offset(name);
    return *name && !g_str_equal(name, "[unknown]") && !g_str_equal(name, "unknown") ? name : NULL;
}

static const char *const LATER_FIELDS[] = {" ilen: ", " insn: ", " ABI:"};

bool script_line_has_later_fields(const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LATER_FIELDS); i++) {
        if (g_str_has_prefix(line, LATER_FIELDS[i]))
            return true;
    }
    return false;
}

/* Without a binary, nothing else tells where the symbol ends. */
static void cut_later_fields(char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LATER_FIELDS); i++) {
        char *start = strstr(text, LATER_FIELDS[i]);
        if (start)
            *start = '\0';
    }
    char *branches = strstr(text, "/0x");
    char *blank = branches ? memrchr(text, ' ', branches - text) : NULL;
    if (blank && g_str_has_prefix(blank, " 0x"))
        *blank = '\0';
}

ScriptFrame script_frame_parse(char *line)
{
    char *rest;
    ScriptFrame frame = {.address = strtoull(line, &rest, 16)};
    char *binary = find_binary(rest);
    if (binary) {
        frame.is_inlined = g_str_has_prefix(binary, INLINED_MARK);
        *binary = '\0';
        binary += strlen(" (");
        /* Registers, branches or an instruction's bytes may follow. */
        char *end = strrchr(binary, ')');
        if (end)
            *end = '\0';
        frame.binary = frame.is_inlined ? NULL : known_name(binary);
    } else {
        cut_later_fields(rest);
    }
    frame.symbol = known_name(g_strstrip(rest));
    return frame;
}

/* A data address, with its own symbol, may come before the sample's. */
static char *find_frame(Word word)
{
    Word first = word;
    char *found = NULL;
    for (Word next; word.length; word = next) {
        next = word_after(word);
        if (is_address(word) && word.width >= ADDRESS_WIDTH && next.length &&
            !(is_address(next) && next.width >= ADDRESS_WIDTH))
            found = word.start;
    }
    return found ?: is_address(first) && g_str_has_suffix(first.start, ")") ? first.start : NULL;
}

static uint32_t parse_id(const char *text)
{
    return *text == '-' ? 0 : (uint32_t)strtoul(text, NULL, 10);
}

/* The words before the time or, where there is none, before the event or the frame. */
static void parse_who(Word *words, size_t count, ScriptSample *sample)
{
    if (count > 0 && !sample->has_time && is_made_of(words[count - 1], DIGITS) &&
        words[count - 1].width >= PERIOD_WIDTH) {
        sample->has_period = true;
        sample->period = strtoull(words[--count].start, NULL, 10);
    }
    /* The date and the time of day; the mode, such as "U" or "K". */
    if (count > 1 && is_made_of(words[count - 1], ":." DIGITS) &&
        memchr(words[count - 1].start, ':', words[count - 1].length) && is_ids(words[count - 2]))
        count -= 2;
    if (count > 1 && is_made_of(words[count - 1], "KUHGgE") &&
        (is_cpu(words[count - 2]) || is_ids(words[count - 2])))
        count--;
    if (count > 0 && is_cpu(words[count - 1]))
        count--;
    if (count > 0 && is_ids(words[count - 1])) {
        Word ids = words[--count];
        const char *slash = memchr(ids.start, '/', ids.length);
        sample->pid = slash ? parse_id(ids.start) : 0;
        sample->tid = parse_id(slash ? slash + 1 : ids.start);
    }
    if (count > 0) {
        words[count - 1].start[words[count - 1].length] = '\0';
        sample->command = words[0].start;
    }
}

static bool ends_who(Word word, bool is_timed)
{
    if (is_timed)
        return is_time(word);
    return ends_with(word, ':') || g_str_has_prefix(word.start, RECORD_PREFIX) ||
           (is_address(word) && word.width >= ADDRESS_WIDTH && find_frame(word) == word.start);
}

ScriptSample script_sample_parse(char *line)
{
    ScriptSample sample = {.has_time = has_time(line)};
    Word who[MOST_WORDS_BEFORE_EVENT];
    size_t count = 0;
    Word word = first_word(line);
    for (; word.length && !ends_who(word, sample.has_time); word = word_after(word)) {
        if (count == G_N_ELEMENTS(who))
            return sample;
        who[count++] = word;
    }
    if (sample.has_time) {
        sample.seconds = g_ascii_strtod(word.start, NULL);
        word = word_after(word);
    }
    if (sample.has_time && is_made_of(word, DIGITS) &&
        (word.width < ADDRESS_WIDTH || ends_with(word_after(word), ':'))) {
        sample.has_period = true;
        sample.period = strtoull(word.start, NULL, 10);
        word = word_after(word);
    }
    if (g_str_has_prefix(word.start, RECORD_PREFIX)) {
        sample.record = word.start + strlen(RECORD_PREFIX);
        return sample;
    }
    if (ends_with(word, ':')) {
        Word event = word;
        word = word_after(word);
        event.start[event.length - 1] = '\0';
        sample.event = event.start;
    }
    char *frame = find_frame(word);
    sample.has_frame = frame;
    if (frame)
        sample.frame = script_frame_parse(frame);
    parse_who(who, count, &sample);
    return sample;
}

/* "  FILE:LINE", or "  BINARY[OFFSET]" where there is none; either may be marked as inlined. */
bool script_source_line_parse(char *line, ScriptSourceLine *source)
{
    if (strspn(line, " ") != 2 || has_time(line))
        return false;
    char *text = line + 2;
    bool is_inlined = g_str_has_suffix(text, INLINED_MARK);
    Word whole = {text, strlen(text) - (is_inlined ? strlen(INLINED_MARK) : 0)};
    if (strlen(text) < whole.length)
        return false;
    char *colon = memrchr(text, ':', whole.length);
    bool has_line = colon && is_made_of((Word){colon + 1, text + whole.length - colon - 1}, DIGITS);
    if (!has_line && !(ends_with(whole, ']') && !memchr(text, ' ', whole.length)))
        return false;
    *source = (ScriptSourceLine){.is_inlined = is_inlined};
    if (has_line && !g_str_has_prefix(text, "??") && colon > text) {
        *colon = '\0';
        source->file = text;
        source->line = (uint32_t)strtoul(colon + 1, NULL, 10);
    }
    return true;
}
