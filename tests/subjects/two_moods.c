/*
 * Usage: two_moods a|b ROUNDS
 * A service whose time goes to one of two functions. With 0 rounds it runs without end, and
 * rests between rounds. VERSION makes another build of it.
 */
#include <stdlib.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 1
#endif

enum { STEPS = 300000, REST_MICROSECONDS = 2000 };

static volatile unsigned sink;

__attribute__((noinline)) static void mood_a(void)
{
    for (unsigned i = 0; i < STEPS; i++) {
        if (i % 3 == 0)
            sink += i * VERSION;
    }
}

__attribute__((noinline)) static void mood_b(void)
{
    for (unsigned i = 0; i < STEPS; i++) {
        if (i % 5 == 0)
            sink ^= i;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long rounds = strtol(argv[2], NULL, 10);
    for (long round = 0; rounds == 0 || round < rounds; round++) {
        if (argv[1][0] == 'a')
            mood_a();
        else
            mood_b();
        if (rounds == 0)
            usleep(REST_MICROSECONDS);
    }
    return 0;
}
