/*
 * Usage: planted STEPS [FILE]
 * A program whose speed and faults are set when it is compiled. It does COST percent of STEPS
 * thousand steps, prints ANSWER, and then the first line of FILE, which is relative to itself.
 * With -DLIBRARY it is the work alone, and with -DCALLER the rest.
 */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef COST
#define COST 100
#endif
#ifndef ANSWER
#define ANSWER 42
#endif

int planted_work(long steps);

#ifndef CALLER
int planted_work(long steps)
{
    unsigned long state = 1;
    for (long step = 0; step < steps * 10 * COST; step++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return ANSWER;
}
#endif

#ifndef LIBRARY
static int print_neighbour(const char *name)
{
    char text[PATH_MAX] = "";
    if (readlink("/proc/self/exe", text, sizeof text - 1) < 0 || chdir(dirname(text)) < 0)
        return 1;
    FILE *file = fopen(name, "r");
    if (!file)
        return 1;
    int failed = !fgets(text, sizeof text, file) || fputs(text, stdout) < 0;
    fclose(file);
    return failed;
}

int main(int argc, char **argv)
{
    printf("%d\n", planted_work(argc > 1 ? strtol(argv[1], NULL, 10) : 1));
    return argc > 2 ? print_neighbour(argv[2]) : 0;
}
#endif
