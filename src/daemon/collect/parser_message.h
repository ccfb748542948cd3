/* What the daemon and its parser say to each other: one packet, with at most one descriptor. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    PARSE_IDENTIFY,   /* the reply has the identity of the file, or none */
    PARSE_ADD_BINARY, /* the file is that of the module */
    PARSE_NAME,       /* the file holds a profile, and is overwritten with the named one */
} ParserRequest;

enum { IDENTITY_SIZE = 256, ROOT_SIZE = 64 };

typedef struct {
    ParserRequest request;
    char identity[IDENTITY_SIZE];
    char root[ROOT_SIZE];
    char path[PATH_MAX];
    double window_seconds;
    double cpu_seconds; /* in a reply: the parser's so far */
    uint64_t resident_bytes;
} ParserMessage;

/* `fd` may be -1. */
bool parser_message_send(int socket, const ParserMessage *message, int fd);

/* Takes a descriptor only if `fd` is not NULL. The strings are terminated, whatever was sent. */
bool parser_message_receive(int socket, ParserMessage *message, int *fd);
