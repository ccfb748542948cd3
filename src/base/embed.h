/* Text files that are built into the program. cmake/parts/web.cmake makes and tracks them. */
#pragma once

/* Defines `const char name[]` as the content of the file, with a NUL after it. */
#define EMBED_TEXT(name, file)                                                             \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" EMBED_DIRECTORY "/" file "\"\n" \
            ".byte 0\n.popsection");                                                       \
    extern const char(name)[] __attribute__((visibility("hidden")))
