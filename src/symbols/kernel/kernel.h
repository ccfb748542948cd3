/*
 * Names kernel code from kallsyms, if one is at hand that belongs to the recorded kernel.
 *
 * The kernel's image is the module "[kernel.kallsyms]", with an anchor. Any other MODULE_KERNEL is
 * a loadable module, whose `anchor_address` is where it was loaded. All offsets are addresses.
 */
#pragma once

#include "symbols/files/search.h"

typedef struct KernelNames KernelNames;

/* `kallsyms_path` is the user's copy, or NULL. */
KernelNames *kernel_names_new(Search *search, const char *kallsyms_path);
void kernel_names_free(KernelNames *names);

bool module_is_kernel_image(const Module *module);

/* False if the profile's facts tell of another kernel than the running one. */
bool kernel_release_may_match(const Profile *profile);

/*
 * For a profile that does not say which kernel it is of: gives it the running kernel's facts if it
 * was saved since that was booted, and the kernel's anchor and its end are where they were then.
 */
void kernel_recognise(Profile *profile, const char *anchor, uint64_t anchor_address, uint64_t end);

/* Names those of these locations of `module` that have no frames. */
void kernel_names_apply(KernelNames *names, Profile *profile, ModuleId module,
                        const LocationId *locations, size_t count);
