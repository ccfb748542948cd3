/* Listings from the user's objdump, for machines that are not decoded in process. */
#pragma once

#include "base/child.h"
#include "symbols/listing/listing.h"

/* Appends the instructions of `code`, which has bytes. `binary` holds them too, or is NULL. */
bool objdump_list(Listing *listing, const FunctionCode *code, const ElfFile *binary,
                  const ListingOptions *options, GError **error);

/* What `COMMAND ARGUMENTS PATH` prints, whatever its exit status. Fails if it does not end. */
GBytes *objdump_capture(char *const *command, const char *const *arguments, const char *path,
                        const Monitor *monitor, ChildResult *result, GError **error);
