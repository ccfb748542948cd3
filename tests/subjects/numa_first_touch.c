/*
 * Usage: numa_first_touch mistake|fixed MEBIBYTES LOADS
 * A worker on the last CPU chases pointers through an array. In the mistake, the main thread, on
 * the first CPU, has touched the array first. The marks in comments are what the tests look for.
 */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STRIDE = 4099 * 8 + 1, LOADS_PER_TURN = 2 };

typedef struct {
    size_t *array;
    size_t count;
    size_t loads;
    bool fills;
    int cpu;
} Job;

static void pin(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) < 0)
        abort();
}

__attribute__((noipa)) static void fill(volatile size_t *array, size_t count)
{
    for (size_t i = 0; i < count; i++)
        array[i] = (i + STRIDE) & (count - 1); /* FIRST TOUCH */
}

/* An emulator's samples land at the start of a block, so the loop has to begin with a load. */
__attribute__((noipa)) static size_t chase(const size_t *array, size_t loads)
{
    size_t at = 0;
    size_t next;
    for (size_t left = loads / LOADS_PER_TURN + 1; left > 0; left--) {
        __asm__ volatile("mov (%2,%0,8), %1; mov (%2,%1,8), %0" /* ACCESS */
                         : "+r"(at), "=&r"(next)
                         : "r"(array));
    }
    return at;
}

static void *work(void *data)
{
    Job *job = data;
    pin(job->cpu);
    if (job->fills)
        fill(job->array, job->count);
    return (void *)chase(job->array, job->loads);
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    if (argc != 4 || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return 2;
    Job job = {.count = (strtoull(argv[2], NULL, 10) << 20) / sizeof(size_t),
               .loads = strtoull(argv[3], NULL, 10),
               .fills = strcmp(argv[1], "fixed") == 0};
    int first_cpu = -1;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        first_cpu = first_cpu < 0 ? cpu : first_cpu;
        job.cpu = cpu;
    }
    pin(first_cpu);
    job.array = malloc(job.count * sizeof *job.array); /* ALLOCATION */
    if (!job.array)
        return 1;
    if (!job.fills)
        fill(job.array, job.count);
    pthread_t worker;
    pthread_create(&worker, NULL, work, &job);
    pthread_join(worker, NULL);
    free(job.array);
    return 0;
}
