/*
 * The longer program header table. strip and its relatives need it to follow the ELF header, so the
 * first sections make way. They are ones that only program headers and .dynamic point to.
 */
#pragma once

#include "rewrite/code/program.h"

/* Sections that move together. */
typedef struct {
    Span old;
    uint64_t address; /* 0 until it has a place */
} Displaced;

typedef struct {
    const ElfImage *image;
    GArray *displaced;
    size_t count;               /* of program headers */
    const Elf64_Phdr *left_out; /* an entry that only repeats another, or NULL */
    bool has_two_segments;      /* else the new data shares the segment of the new code */
    uint64_t end;               /* of what is written after the ELF header */
} HeaderPlan;

/* A refusal is a phrase that starts with "it". */
bool headers_plan(const Program *program, HeaderPlan *plan, GError **error);
void headers_plan_clear(HeaderPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeaderPlan, headers_plan_clear)

/* Moves the sections, within `file` or to the end of `data`, whose first byte is at `base`. */
void headers_displace(HeaderPlan *plan, uint64_t base, GByteArray *data, GByteArray *file);

/* Where a byte of the original is after that. */
uint64_t headers_new_address(const HeaderPlan *plan, uint64_t address);

/* `added` are the new loadable segments, and `index` is .eh_frame_hdr. */
void headers_write(const HeaderPlan *plan, const GArray *added, Span index, GByteArray *file);

/* The offset in the new file of a loaded byte. */
uint64_t headers_offset_of(const HeaderPlan *plan, const GArray *added, uint64_t address);
