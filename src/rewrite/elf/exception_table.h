/*
 * A function's exception table (its LSDA), as C, C++, Rust and Ada have it. An exception that
 * passes an instruction outside every call site ends the program: that is how `noexcept` works.
 */
#pragma once

#include "rewrite/elf/frames.h"

typedef struct {
    Span code;
    uint64_t landing_pad; /* 0: the exception passes */
    uint64_t action;      /* 0: none; else 1 plus an offset into the actions */
} CallSite;

typedef struct {
    GArray *sites;      /* of CallSite, by address; NULL if the function has no table */
    uint64_t known_end; /* what the table says of code from here on could not be read */
    uint64_t actions;
    uint64_t types; /* type N stands N entries before this, and lists of types stand after it */
    uint8_t type_encoding;
    /* How much of the rest the call sites use. */
    uint64_t actions_size;
    uint64_t type_count;
    uint64_t lists_size;
} ExceptionTable;

/* False if it is damaged. */
bool exception_table_read(const ElfImage *image, const Fde *fde, ExceptionTable *table);
void exception_table_clear(ExceptionTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExceptionTable, exception_table_clear)

const CallSite *exception_table_site(const ExceptionTable *table, uint64_t address);

/* What type `number`, from 1, points to; 0 stands for every type. */
uint64_t exception_table_type(const ElfImage *image, const ExceptionTable *table, uint64_t number);

typedef struct {
    int64_t filter; /* above 0: catch this type; 0: clean up; below: only a list's types may pass */
    uint64_t next;  /* the address of the next action, or 0 */
    uint64_t end;   /* of this one; 0 if it cannot be read */
} Action;

Action exception_table_action(const ElfImage *image, uint64_t address);

/* The numbers of the types of a negative filter, as varints that end with 0. */
Cursor exception_table_list(const ElfImage *image, const ExceptionTable *table, int64_t filter);
