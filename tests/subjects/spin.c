/*
 * Usage: spin STEP...
 * Spends known CPU time in known places. Each step is a word and a number:
 *   main MS, thread MS, fork MS   spin in in_main, in_thread or in_child, which all call leaf
 *   idle_thread MS                start a thread that spins once a `wait` step has passed
 *   wait 0                        print "ready" and read a byte
 *   exit STATUS
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static volatile unsigned long sink;
static sem_t released;

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

OWN_FRAME static void leaf(long milliseconds)
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;) {
        for (int i = 0; i < 200000; i++)
            sink += i;
    }
}

/* Each adds another number, so that they are neither tail calls nor folded into one. */
OWN_FRAME static void in_main(long milliseconds)
{
    leaf(milliseconds);
    sink += 1;
}

OWN_FRAME static void in_child(long milliseconds)
{
    leaf(milliseconds);
    sink += 2;
}

OWN_FRAME static void *in_thread(void *milliseconds)
{
    pthread_setname_np(pthread_self(), "spin-worker");
    leaf((long)milliseconds);
    sink += 3;
    return NULL;
}

static void *when_released(void *milliseconds)
{
    sem_wait(&released);
    return in_thread(milliseconds);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_t idle = 0;
    sem_init(&released, 0, 0);
    for (int i = 1; i + 1 < argc; i += 2) {
        long number = strtol(argv[i + 1], NULL, 10);
        if (strcmp(argv[i], "main") == 0) {
            in_main(number);
        } else if (strcmp(argv[i], "thread") == 0) {
            pthread_create(&thread, NULL, in_thread, (void *)number);
            pthread_join(thread, NULL);
        } else if (strcmp(argv[i], "idle_thread") == 0) {
            pthread_create(&idle, NULL, when_released, (void *)number);
        } else if (strcmp(argv[i], "fork") == 0) {
            if (fork() == 0) {
                in_child(number);
                _exit(0);
            }
            wait(NULL);
        } else if (strcmp(argv[i], "wait") == 0) {
            puts("ready");
            fflush(stdout);
            getchar();
            sem_post(&released);
            if (idle)
                pthread_join(idle, NULL);
            idle = 0;
        } else {
            return (int)number;
        }
    }
    return 0;
}
