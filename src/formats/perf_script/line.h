/*
 * The lines that `perf script` prints. The text does not say which fields were chosen, but their
 * order is fixed, and so are the widths of the numbers that could be mistaken for each other:
 *
 *     COMM PID/TID [CPU] TIME: PERIOD EVENT: ... ADDRESS SYMBOL+OFFSET (BINARY)
 *
 * With stacks, the last three are on a line of their own for each frame.
 * The functions cut their line up in place, and what they find points into it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t address;
    const char *symbol; /* or NULL */
    const char *binary; /* or NULL */
    bool is_inlined;
} ScriptFrame;

/* Fields that are absent are zero. */
typedef struct {
    const char *command;
    uint32_t pid;
    uint32_t tid;
    bool has_time;
    double seconds;
    bool has_period;
    uint64_t period;
    const char *event;
    bool has_frame;
    ScriptFrame frame;
    const char
        *record; /* "MMAP2 ...", "LOST lost 5": the line is of another record than a sample */
} ScriptSample;

/* `expects_frames` allows for frames whose tab has become spaces. */
bool script_line_is_frame(const char *line, bool expects_frames);
bool script_frame_is_padded(const char *line);
ScriptFrame script_frame_parse(char *line);

/* Whether it has only the fields that follow a stack: registers, or an instruction. */
bool script_line_has_later_fields(const char *line);

ScriptSample script_sample_parse(char *line);

typedef struct {
    const char *file; /* or NULL */
    uint32_t line;
    bool is_inlined;
} ScriptSourceLine;

/* The line that `-F +srcline` prints beneath a frame. False, with `line` unchanged, for others. */
bool script_source_line_parse(char *line, ScriptSourceLine *source);
