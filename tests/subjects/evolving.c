/*
 * Usage: evolving ROUNDS
 * Two releases of one program, by -DRELEASE=1 or 2. In each, often() runs three times as often as
 * seldom(), and never() does not. The second moves all code, and changes most functions.
 */
#include <stdio.h>
#include <stdlib.h>

#ifndef RELEASE
#define RELEASE 1
#endif

#define FUNCTION __attribute__((noinline)) static

static volatile unsigned long state = 1;

#if RELEASE > 1
FUNCTION void added(void)
{
    state = state % 1000003;
}
#endif

FUNCTION void never(void)
{
    fprintf(stderr, "the state is %lu\n", state);
}

FUNCTION void often(unsigned long round)
{
    state = state * 31 + round;
    state ^= state >> 7;
#if RELEASE > 1
    state += 5;
#endif
    state ^= state << 3;
}

FUNCTION void seldom(unsigned long round)
{
    for (unsigned long i = 0; i < (round & 12); i++)
        state -= i * (40 + RELEASE);
}

static void (*volatile indirectly)(unsigned long) = seldom;

FUNCTION void step(unsigned long round)
{
    if (round == 0x7fffffffffff)
        never();
#if RELEASE > 1
    if (state == 0x123456789)
        state = round;
#endif
    if (round % 4) {
        often(round);
        state++;
    } else {
        indirectly(round);
#if RELEASE > 1
        added();
#endif
        state--;
    }
}

int main(int argc, char **argv)
{
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    for (unsigned long round = 0; round < rounds; round++)
        step(round);
    printf("%lu\n", state);
    return 0;
}
