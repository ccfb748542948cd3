/*
 * A loop whose branch profile is known: of every PERIOD rounds, one calls rare() and the others
 * common(). never() is called only on a path that mixes the registers of one moment with the
 * memory of another.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#ifndef PERIOD
#define PERIOD 4
#endif
#define KEEP __attribute__((noipa, aligned(16)))

static __thread volatile uint64_t rounds_done;
static __thread volatile uint64_t sink;

KEEP static void rare(void)
{
    sink = sink * 3 + 1;
}

KEEP static void common(void)
{
    sink = sink + 1;
}

KEEP static void never(void)
{
    __builtin_trap();
}

KEEP static void run_rounds(uint64_t count)
{
    for (uint64_t round = rounds_done, end = round + count; round < end; round++) {
        if (rounds_done != round)
            never();
        rounds_done = round + 1;
        if (round % PERIOD)
            common();
        else
            rare();
    }
}

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Calls `step` for this much of the thread's CPU time. */
static void repeat_for(long milliseconds, void (*step)(void))
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        step();
}

static void work(void)
{
    run_rounds(50000);
}
