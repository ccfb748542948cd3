/*
 * The JIT code of one process, from the files that its runtime wrote. Runtimes reuse addresses and
 * never say when code is freed, so an address belongs to the last piece loaded there before a time.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* For a sample whose clock is not the files': the newest code is taken. */
#define JIT_TIME_UNKNOWN UINT64_MAX

typedef enum {
    JIT_PERF_MAP, /* /tmp/perf-PID.map */
    JIT_DUMP,     /* jit-PID.dump */
    JIT_PYPY_LOG,
    JIT_FORMAT_COUNT,
} JitFormat;

/* The file was `size` bytes long at `time`. This is all that dates the lines of a perf map. */
typedef struct {
    uint64_t time;
    uint64_t size;
} SizeMark;

/* One moment by CLOCK_MONOTONIC and by the processor's counter, which PyPy logs. */
typedef struct {
    uint64_t time;
    uint64_t ticks; /* 0 on a machine where PyPy's clock cannot be read */
} ClockPair;

ClockPair clock_pair_now(void);

typedef struct {
    JitFormat format;
    int fd;         /* must stay open for as long as the JitCode */
    uint64_t until; /* for an ancestor's file, the time of the fork; else 0 */
    const SizeMark *marks;
    size_t mark_count;
} JitFile;

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t time; /* of its loading, by CLOCK_MONOTONIC; 0 if not known */
    const char *name;
    const char *source; /* the file and line of the piece as a whole, or NULL */
    uint32_t line;
    uint32_t order; /* among all pieces, as they were read */
    /* Where in the file its bytes and its lines are, or 0. Their meaning is the format's. */
    uint64_t bytes_at;
    uint64_t lines_at;
    uint16_t lead_in; /* PyPy counts from this many bytes before `start` */
    uint8_t file;
} JitPiece;

typedef struct JitCode JitCode;
typedef struct JitDescription JitDescription;

/* The clock pairs convert PyPy's times; without them (NULL) its code is in the log's order. */
JitCode *jit_code_new(const ClockPair *earlier, const ClockPair *later);
void jit_code_free(JitCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitCode, jit_code_free)

/*
 * Adds what a file holds, ancestors' files first. Junk is skipped and a cut file gives what it has.
 * Fails only if it cannot be read or is past a limit; what came before is kept.
 */
bool jit_code_read(JitCode *code, const JitFile *file, GError **error);

/* Reads what has been appended to the last file, a PyPy log. With `is_over`, half a line too. */
bool jit_code_follow(JitCode *code, bool is_over, GError **error);
/* Like jit_code_read(), but reads nothing yet. */
bool jit_code_start_following(JitCode *code, const JitFile *file, GError **error);

/* Lets the descriptors be closed. Pieces are then described without bytes and lines. */
void jit_code_forget_files(JitCode *code);

size_t jit_code_count(const JitCode *code);

/* All pieces, by start. They move when more are read. */
const JitPiece *jit_code_pieces(JitCode *code, size_t *count);

typedef struct {
    const JitPiece *piece; /* or NULL */
    uint64_t first_time;   /* the answer is the same for all times from this to `last_time` */
    uint64_t last_time;
    bool is_guess; /* other code was there too, and no time tells which this was */
} JitMatch;

JitMatch jit_code_find(JitCode *code, uint64_t address, uint64_t time);

/* All that the files say of a piece, with its bytes and lines; see description.h. */
JitDescription *jit_code_describe(const JitCode *code, const JitPiece *piece);
