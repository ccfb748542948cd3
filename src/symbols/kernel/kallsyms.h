/* A kernel's symbols, from /proc/kallsyms or a copy of it. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define PROC_KALLSYMS "/proc/kallsyms"

typedef struct Kallsyms Kallsyms;

/* The kernel takes long to print its own list, so that is read only as far as look-ups need. */
Kallsyms *kallsyms_open(const char *path, GError **error);
void kallsyms_free(Kallsyms *kallsyms);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kallsyms, kallsyms_free)

/* True if it has no addresses, as when kptr_restrict hides them. */
bool kallsyms_is_empty(Kallsyms *kallsyms);

/* The address of a symbol of the kernel's own image, or 0. */
uint64_t kallsyms_address_of(Kallsyms *kallsyms, const char *name);

/* Whether code ends at this very address, as at _etext. */
bool kallsyms_has_boundary(Kallsyms *kallsyms, uint64_t address);

/* The function that holds `address`, or NULL. `owner` is its module, or "" for the image. */
const char *kallsyms_find(Kallsyms *kallsyms, uint64_t address, const char **owner);
