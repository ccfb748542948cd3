/* The functions of a file, and everything in it that may refer to code. */
#pragma once

#include "rewrite/code/obstacle.h"
#include "rewrite/elf/unwind_rules.h"

typedef struct {
    Span code;
    uint64_t record;    /* the address of its FDE */
    Obstacle obstacle;  /* as far as the rest of the file shows; body_read() finds others */
    bool is_understood; /* all of it is instructions, so that they may be patched */
    bool is_pointed_to;
    bool keeps_address;      /* something that cannot be patched may hold its address */
    uint32_t jumps_back_to;  /* within another function, as a part that was split off does; or 0 */
    uint32_t inner_pointers; /* relocations that point past its start */
} Function;

typedef enum {
    SITE_RELATIVE, /* the displacement of a lea */
    SITE_ABSOLUTE, /* the low 32 bits of a pointer, an addend or an immediate */
    SITE_SYMBOL,   /* the value of a dynamic symbol */
} SiteKind;

/* Four bytes that are known to give the address of a function. */
typedef struct {
    uint32_t field;
    uint32_t function;
    SiteKind kind;
} AddressSite;

typedef struct {
    const ElfImage *image;
    Frames frames;
    Rulebook *rulebook;
    GArray *functions;   /* of Function, one for each of `frames.by_start` */
    GHashTable *names;   /* see names.h */
    GArray *relocations; /* of Relocation */
    GArray *probes;      /* of Probe */
    GArray *sites;       /* of AddressSite */
    AddressSet entered;  /* code that anything may branch to, point to or read; more, never less */
    AddressSet referenced; /* data that code or a pointer refers to */
    AddressSet held;       /* in a file without relocations: code whose address a number equals */
    GArray *words; /* of uint32_t, sorted: there too, each word of data that may point to code */
} Program;

/* Finds the functions. program_read() fills in the rest. `image` must outlive the program. */
Program *program_new(const ElfImage *image, GError **error);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

static inline Function *program_function(const Program *program, size_t index)
{
    return &g_array_index(program->functions, Function, index);
}

static inline size_t program_index_of(const Program *program, const Function *function)
{
    return (size_t)(function - program_function(program, 0));
}

Function *program_function_at(const Program *program, uint64_t address);
Function *program_function_starting(const Program *program, uint64_t address);

/* Keeps the first obstacle that was found. */
void function_obstruct(Function *function, Obstacle obstacle);
