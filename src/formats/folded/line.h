/* One line of folded stacks: "main;parse;read_token 41". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    LINE_STACK,
    LINE_BARE_COUNT, /* nothing before it, not even a space: an empty stack, or a title */
    LINE_BLANK,      /* or a comment */
    LINE_WITHOUT_COUNT,
    LINE_BAD_COUNT, /* negative, too large, or with a comma in it */
} LineKind;

typedef struct {
    const char *stack; /* in place, not terminated */
    size_t length;
    bool is_quoted;    /* so its own quotes are doubled */
    bool is_delimited; /* a quote, tab or comma shows where the stack ends */
    uint64_t whole;
    double fraction;
} FoldedLine;

/* `text` has no line end. `has_semicolon_columns` is for a spreadsheet that separates them so. */
LineKind folded_line_parse(const char *text, size_t length, bool has_semicolon_columns,
                           FoldedLine *line);

/*
 * If the stack itself may end in a count, as in the output of difffolded.pl, its length without
 * that; else 0.
 */
size_t folded_line_before_second_count(const FoldedLine *line);
