/* The file `info`: how the trace was recorded, and how the program ended. */
#pragma once

#include "base/error.h"

typedef struct {
    bool is_64_bit;
    bool has_kernel_records;
    bool has_relative_symbols;
    bool has_estimated_returns; /* of `uftrace record -e` */
    GHashTable *values;         /* "exename" to its text; in a group, "osinfo:hostname" */
} UftraceInfo;

bool uftrace_has_signature(const char *directory);

UftraceInfo *uftrace_info_read(const char *directory, GError **error);
void uftrace_info_free(UftraceInfo *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UftraceInfo, uftrace_info_free)

/* NULL if it is absent. */
const char *uftrace_info_value(const UftraceInfo *info, const char *key);
