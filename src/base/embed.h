/* Files that are built into the program. Embed.cmake and preload.cmake make and track them. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Defines `const char name[]` as the content of the file, with a NUL after it. */
#define EMBED_TEXT(name, file)                                                             \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" EMBED_DIRECTORY "/" file "\"\n" \
            ".byte 0\n.popsection");                                                       \
    extern const char(name)[] __attribute__((visibility("hidden")))

/* Defines `static GBytes *name(void)`, which returns the content of the file at `path`. */
#define EMBED_BYTES(name, path)                                                                   \
    __asm__(".pushsection .rodata\n" #name "_start:\n.incbin \"" path "\"\n" #name                \
            "_end:\n.popsection");                                                                \
    extern const char name##_start[] __attribute__((visibility("hidden")));                       \
    extern const char name##_end[] __attribute__((visibility("hidden")));                         \
    static GBytes *name(void)                                                                     \
    {                                                                                             \
        return g_bytes_new_static(name##_start, (uintptr_t)name##_end - (uintptr_t)name##_start); \
    }
