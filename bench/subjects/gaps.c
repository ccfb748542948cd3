/*
 * Usage: gaps MILLISECONDS
 * Reads the clock without pause, beneath a stack of frames, and prints the share of its time that
 * went to short interruptions. That shows costs far too small to see in a program's run time.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Longer gaps are other processes' turns, whose CPU time is counted as theirs. */
enum { SHORTEST_GAP_NS = 500, LONGEST_GAP_NS = 150000, FRAMES = 20 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static double share_interrupted(long duration_ns)
{
    long running = 0;
    long interrupted = 0;
    for (long last = now_ns(); running < duration_ns;) {
        long gap = now_ns() - last;
        last += gap;
        if (gap < LONGEST_GAP_NS)
            running += gap;
        if (gap > SHORTEST_GAP_NS && gap < LONGEST_GAP_NS)
            interrupted += gap;
    }
    return (double)interrupted / (double)running;
}

__attribute__((noinline)) static double descend(int frames, long duration_ns)
{
    volatile double share =
        frames > 0 ? descend(frames - 1, duration_ns) : share_interrupted(duration_ns);
    return share;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    printf("%.8f\n", descend(FRAMES, strtol(argv[1], NULL, 10) * 1000000));
    return 0;
}
