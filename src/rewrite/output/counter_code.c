#include "rewrite/output/counter_code.h"

/* Each string is the start of an instruction, or several whole ones. */
#define PUT(out, code) put_bytes(out, code, sizeof(code) - 1)

#define SAVE                                                                    \
    "\x48\x8d\x64\x24\x80" /* lea -128(%rsp), %rsp: leaf functions use these */ \
    "\x50"                 /* push %rax */                                      \
    "\x9f"                 /* lahf */                                           \
    "\x0f\x90\xc0"         /* seto %al */
#define RESTORE                                                     \
    "\x04\x7f"                         /* add $127, %al: sets OF */ \
    "\x9e"                             /* sahf */                   \
    "\x58"                             /* pop %rax */               \
    "\x48\x8d\xa4\x24\x80\x00\x00\x00" /* lea 128(%rsp), %rsp */

enum { INCREMENT_BYTES = 8, SETUP_TEST_BYTES = 14 };

/* A distance from the end of an instruction that has `rest` more bytes after it. */
static void put_distance(GByteArray *out, uint64_t base, uint64_t target, size_t rest)
{
    put_u32(out, target - (base + out->len + 4 + rest));
}

size_t counter_code_size(bool is_entry)
{
    return sizeof SAVE RESTORE - 1 + INCREMENT_BYTES + (is_entry ? SETUP_TEST_BYTES : 0);
}

void counter_code_write(GByteArray *out, uint64_t base, const Counters *counters, uint64_t number,
                        bool is_entry)
{
    PUT(out, SAVE);
    if (is_entry) {
        PUT(out, "\x80\x3d"); /* cmpb $0, mapped(%rip) */
        put_distance(out, base, counters->memory.start, 1);
        put_u8(out, 0);
        PUT(out, "\x75\x05"); /* jne over the call */
        PUT(out, "\xe8");     /* call setup */
        put_distance(out, base, counters->setup, 0);
    }
    PUT(out, "\xf0\x48\xff\x05"); /* lock incq counter(%rip) */
    put_distance(out, base, counters->memory.start + COUNTERS_OFFSET + 8 * number, 0);
    PUT(out, RESTORE);
}

/* It makes system calls itself, as it may run before the C library is ready. */
void counter_code_write_setup(GByteArray *out, uint64_t base, Span memory, const char *path)
{
    PUT(out, "\x50\x51\x52\x56\x57");             /* push %rax, %rcx, %rdx, %rsi, %rdi */
    PUT(out, "\x41\x50\x41\x51\x41\x52\x41\x53"); /* push %r8 to %r11 */
    PUT(out, "\xe9");                             /* jmp over the path */
    put_u32(out, strlen(path) + 1);
    uint64_t name = base + out->len;
    put_string(out, path);

    PUT(out, "\x48\x8d\x3d"); /* lea path(%rip), %rdi */
    put_distance(out, base, name, 0);
    PUT(out, "\xbe\x02\x00\x08\x00");         /* mov $O_RDWR | O_CLOEXEC, %esi */
    PUT(out, "\xb8\x02\x00\x00\x00\x0f\x05"); /* open */
    PUT(out, "\x85\xc0\x78\x00");             /* test %eax, %eax; js done */
    size_t after_test = out->len;

    PUT(out, "\x41\x89\xc0"); /* mov %eax, %r8d */
    PUT(out, "\x48\x8d\x3d"); /* lea memory(%rip), %rdi */
    put_distance(out, base, memory.start, 0);
    PUT(out, "\xbe"); /* mov $size, %esi */
    put_u32(out, span_size(memory));
    PUT(out, "\xba\x03\x00\x00\x00");         /* mov $PROT_READ | PROT_WRITE, %edx */
    PUT(out, "\x41\xba\x11\x00\x00\x00");     /* mov $MAP_SHARED | MAP_FIXED, %r10d */
    PUT(out, "\x45\x31\xc9");                 /* xor %r9d, %r9d */
    PUT(out, "\xb8\x09\x00\x00\x00\x0f\x05"); /* mmap */
    PUT(out, "\x44\x89\xc7");                 /* mov %r8d, %edi */
    PUT(out, "\xb8\x03\x00\x00\x00\x0f\x05"); /* close */
    out->data[after_test - 1] = (uint8_t)(out->len - after_test);

    PUT(out, "\xc6\x05"); /* done: movb $1, mapped(%rip) */
    put_distance(out, base, memory.start, 1);
    put_u8(out, 1);
    PUT(out, "\x41\x5b\x41\x5a\x41\x59\x41\x58"); /* pop %r11 to %r8 */
    PUT(out, "\x5f\x5e\x5a\x59\x58\xc3");         /* pop the others; ret */
}
