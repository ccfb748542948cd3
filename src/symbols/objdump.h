/* Listings from the user's objdump, for machines that are not decoded in process. */
#pragma once

#include "symbols/listing.h"

/* Appends the instructions of `code`, which has bytes. `binary` holds them too, or is NULL. */
bool objdump_list(Listing *listing, const FunctionCode *code, const ElfFile *binary,
                  const ListingOptions *options, GError **error);
