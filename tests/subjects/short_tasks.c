/*
 * Usage: short_tasks threads|processes|deep [wait]
 * Spends 100 ms of CPU time in start_up, and then 300 ms in serve: in a thousand threads or
 * processes, or beneath a large frame. With `wait`, it first prints "ready" and reads a byte.
 * Prints the CPU time that it and its children have used since.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

enum { TASKS = 1000, TASK_NS = 300 * 1000, LARGE_FRAME = 32 << 10 };

static volatile unsigned long sink;

static long thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((always_inline)) static inline void spin(long ns)
{
    for (long end = thread_ns() + ns; thread_ns() < end;) {
        for (int i = 0; i < 10000; i++)
            sink += i;
    }
}

OWN_FRAME static void start_up(void)
{
    spin((long)TASKS * TASK_NS / 3);
}

OWN_FRAME static void *serve(void *unused)
{
    spin(TASK_NS);
    return unused;
}

OWN_FRAME static void beneath_large_frame(void)
{
    volatile char buffer[LARGE_FRAME];
    for (int i = 0; i < LARGE_FRAME; i += 512)
        buffer[i] = 1;
    serve(NULL);
    sink += buffer[0];
}

static double cpu_seconds(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return (double)clock() / CLOCKS_PER_SEC +
           (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
           (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    double start = cpu_seconds();
    start_up();
    for (int i = 0; i < TASKS; i++) {
        pthread_t thread;
        if (strcmp(argv[1], "threads") == 0) {
            pthread_create(&thread, NULL, serve, NULL);
            pthread_join(thread, NULL);
        } else if (strcmp(argv[1], "deep") == 0) {
            beneath_large_frame();
        } else if (fork() == 0) {
            serve(NULL);
            _exit(0);
        } else {
            wait(NULL);
        }
    }
    printf("CPU %f\n", cpu_seconds() - start);
    return 0;
}
