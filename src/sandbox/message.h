/* The protocol between a sandbox and its caller: a header with descriptors, then a body. */
#pragma once

#include "sandbox/service.h"

typedef struct {
    uint64_t body_size;
    uint32_t operation;
    /* Only in a reply: */
    int32_t error_code; /* an ErrorCode if the body is an error's message, or else NO_ERROR */
    double cpu_seconds; /* of the process so far */
    uint64_t resident_bytes;
} MessageHeader;

enum { NO_ERROR = -1 };

/* One end of a stream socket. */
typedef struct {
    int socket;
    double deadline; /* by monotonic_seconds(); 0 for none */
} Channel;

/* Fills in the size. Both directions fail with errno set: ETIMEDOUT past the deadline. */
bool message_send(const Channel *channel, MessageHeader header, GBytes *body, const int *files,
                  size_t file_count);

/* Returns the body. Descriptors are appended to `files`, or are refused if that is NULL. */
GBytes *message_receive(const Channel *channel, MessageHeader *header, GArray *files);
