/*
 * Usage: tiny_jit
 * The least of JIT compilers. For each line that it reads, it writes a loop at the same address,
 * adds the line to its perf map as the loop's name, runs the loop for a while, and prints its pid.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, ITERATIONS = 1000000 };

/* again: dec %edi; jnz again; ret */
static const unsigned char LOOP[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};

int main(void)
{
    char path[64], name[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    void *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || code == MAP_FAILED)
        return 1;
    while (fgets(name, sizeof name, stdin)) {
        memcpy(code, LOOP, sizeof LOOP);
        fprintf(map, "%p %zx %s", code, sizeof LOOP, name);
        fflush(map);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
            ((void (*)(int))code)(ITERATIONS);
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 0;
}
