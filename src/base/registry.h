/*
 * Constant lists that the linker gathers, so that a command, a format or a test is added by
 * adding its file. The order of a list is not defined.
 */
#pragma once

/* Adds the address of the constant `item` to the list `name`. */
#define REGISTRY_ADD(name, item) \
    static const void *const registered_##item __attribute__((used, section(#name))) = &(item)

/* Loops over the list `name`; in the body, `*entry` is the address that was added. */
#define REGISTRY_FOREACH(name, entry) \
    for (const void *const *(entry) = __start_##name; (entry) != __stop_##name; (entry)++)

/* Declares the list `name` in the file that loops over it. */
#define REGISTRY_DECLARE(name)                                       \
    extern const void *const __start_##name[] __attribute__((weak)); \
    extern const void *const __stop_##name[] __attribute__((weak))
