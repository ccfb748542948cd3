/*
 * Usage: busy_family MILLISECONDS
 * Works for that much CPU time each in a thread, in a forked child that leaves by _exit(), and in
 * twin functions with the same code. Prints whether the twins are still told apart.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { STARTS_BETWEEN_CLOCKS = 500 };

static inline __attribute__((always_inline)) long collatz_steps(long milliseconds)
{
    long steps = 0;
    clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000;
    do {
        for (long start = 1; start < STARTS_BETWEEN_CLOCKS; start++) {
            for (long value = start; value > 1; steps++)
                value = value % 2 ? 3 * value + 1 : value / 2;
        }
    } while (clock() < end);
    return steps;
}

SEPARATE static void *only_in_thread(void *milliseconds)
{
    *(long *)milliseconds = collatz_steps(*(long *)milliseconds);
    return NULL;
}

SEPARATE static int only_in_child(long milliseconds)
{
    return collatz_steps(milliseconds) == 1;
}

SEPARATE long first_twin(long milliseconds)
{
    return collatz_steps(milliseconds);
}

SEPARATE long second_twin(long milliseconds)
{
    return collatz_steps(milliseconds);
}

int main(int argc, char **argv)
{
    long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (fork() == 0)
        _exit(only_in_child(milliseconds));
    wait(NULL);
    long in_thread = milliseconds;
    pthread_t thread;
    if (pthread_create(&thread, NULL, only_in_thread, &in_thread) || pthread_join(thread, NULL))
        return 1;
    long (*volatile twins[])(long) = {first_twin, second_twin};
    puts(twins[0] == twins[1] ? "same" : "distinct");
    return in_thread + twins[0](milliseconds) + twins[1](milliseconds) == 0;
}
