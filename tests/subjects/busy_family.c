/*
 * Usage: busy_family ROUNDS
 * Works in a thread, in a forked child that leaves by _exit(), and in twin functions with the same
 * code. Prints whether the twins are still told apart.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static inline __attribute__((always_inline)) long collatz_steps(long limit)
{
    long steps = 0;
    for (long start = 1; start < limit; start++) {
        for (long value = start; value > 1; steps++)
            value = value % 2 ? 3 * value + 1 : value / 2;
    }
    return steps;
}

SEPARATE static void *only_in_thread(void *rounds)
{
    *(long *)rounds = collatz_steps(*(long *)rounds);
    return NULL;
}

SEPARATE static int only_in_child(long rounds)
{
    return collatz_steps(rounds) == 1;
}

SEPARATE long first_twin(long rounds)
{
    return collatz_steps(rounds);
}

SEPARATE long second_twin(long rounds)
{
    return collatz_steps(rounds);
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (fork() == 0)
        _exit(only_in_child(rounds));
    wait(NULL);
    long in_thread = rounds;
    pthread_t thread;
    if (pthread_create(&thread, NULL, only_in_thread, &in_thread) || pthread_join(thread, NULL))
        return 1;
    long (*volatile twins[])(long) = {first_twin, second_twin};
    printf("%ld %s\n", in_thread + twins[0](rounds) + twins[1](rounds),
           twins[0] == twins[1] ? "same" : "distinct");
    return 0;
}
