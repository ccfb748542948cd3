/*
 * Usage: served clock|remapped ROUNDS
 * Does what servers do and look-ahead must follow: it reads the clock for each request, or runs its
 * code from an anonymous copy, as loaders for huge pages arrange. It prints a line once it is
 * ready.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE = 4096 };

static volatile long sum;

__attribute__((noipa, aligned(PAGE))) static void serve(long rounds, int reads_clock)
{
    struct timespec now = {0};
    for (long round = 0; round < rounds; round++) {
        if (reads_clock)
            clock_gettime(CLOCK_MONOTONIC, &now);
        for (long i = 0; i < 20 + (now.tv_nsec < 0); i++)
            sum += i;
    }
}

/* The kernel reports a mapping when its protection changes, but not when it moves. */
static int remap(void *page)
{
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, page, PAGE);
    return mprotect(copy, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) ||
           mremap(copy, PAGE, PAGE, MREMAP_FIXED | MREMAP_MAYMOVE, page) == MAP_FAILED ||
           mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    int reads_clock = argc == 3 && strcmp(argv[1], "clock") == 0;
    if (argc != 3 || (!reads_clock && remap((void *)serve)))
        return 1;
    puts("ready");
    fflush(stdout);
    serve(strtol(argv[2], NULL, 10), reads_clock);
    return 0;
}
