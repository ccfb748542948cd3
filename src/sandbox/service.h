/*
 * What a sandbox can be asked to do. To add a parser, define a SandboxService beside it, register
 * that, and call it through sandbox/sandbox.h.
 */
#pragma once

#include "base/error.h"
#include "base/registry.h"

#include <stdint.h>

/* The name of the process, and the argv[0] that makes this program serve. */
#define SANDBOX_PROGRAM "perfsmith-parse"

/* The kernel's limit for one message. */
enum { SANDBOX_MAX_FILES = 253 };

/* The files are open for reading, and are closed after the call. */
typedef struct {
    GVariant *arguments;
    const int *files;
    size_t file_count;
} SandboxRequest;

typedef struct {
    const char *request_type; /* GVariant type strings */
    const char *reply_type;
    /* Runs inside the sandbox, and returns a floating value. */
    GVariant *(*run)(void *state, const SandboxRequest *request, GError **error);
} SandboxOperation;

typedef struct {
    const char *name;
    const SandboxOperation *operations;
    size_t operation_count;
    size_t state_size;         /* starts as zeroes, and lasts as long as the process */
    uint64_t memory_limit;     /* bytes; 0 for none */
    bool reads_kernel_symbols; /* keeps CAP_SYSLOG, without which /proc/kallsyms has no addresses */
} SandboxService;

#define REGISTER_SANDBOX_SERVICE(service) REGISTRY_ADD(sandbox_services, service)

/* Whether this process was started as a sandbox. main() must then return sandbox_main(). */
bool sandbox_is_this_process(char *const *argv);

/* Confines the process, and answers requests on standard input until that ends. */
int sandbox_main(char *const *argv);
