/* The side of parser.h that runs in the sandbox. */
#pragma once

#include "sandbox/service.h"

/* Texts are byte strings, since a path need not be UTF-8. */
typedef enum {
    PARSE_IDENTIFY,   /* a file; gives its identity */
    PARSE_ADD_BINARY, /* a file, with the window's length and the module's path, id and root */
    PARSE_NAME,       /* the window's length and its profile as pprof; gives that with names */
    /* A file (none for the vdso), a key for it and an offset; gives the spans around that, with
       their rules */
    PARSE_FIND_RULE,
} ParserOperation;

extern const SandboxService parser_service;
