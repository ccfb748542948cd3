/*
 * Usage: branchy MILLISECONDS STEP...
 * Runs the loop of branchy.h for that long in each step: main, threads, fork, jit, patch, secret,
 * or the path of a library made from this file. `wait` says "ready" and reads to the input's end;
 * `exec` runs the rest as a command.
 */
#include "branchy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, PAGE = 4096 };

void *run_for(void *milliseconds);

void *run_for(void *milliseconds)
{
    repeat_for((long)milliseconds, work);
    return NULL;
}

static void run_threads(long milliseconds)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_for, (void *)(milliseconds / THREADS));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void run_child(long milliseconds)
{
    if (fork() == 0) {
        run_for((void *)milliseconds);
        _exit(0);
    }
    wait(NULL);
}

static void run_library(const char *path, long milliseconds)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        exit(1);
    void *(*run)(void *) = dlsym(library, "run_for");
    printf("%p\n", (void *)run);
    run((void *)milliseconds);
    dlclose(library);
}

/* A page of its own, with a function that returns the number in its first instruction. */
extern unsigned char patchable[];
__asm__(".pushsection .text.patchable, \"ax\"; .balign 4096; .hidden patchable;"
        "patchable: mov $0, %eax; ret; .balign 4096; .popsection");

/* An entry point that is sampled several times before the C library has set anything up. */
#ifdef SLOW_START
__asm__(".pushsection .text; .globl slow_start; .hidden slow_start;"
        "slow_start: mov $20000000, %ecx; 1: dec %ecx; jnz 1b; jmp _start; .popsection");
#endif

static unsigned char *code;
static int needs_protection;

static void change_code_and_work(void)
{
    static int version;
    version++;
    if (needs_protection)
        mprotect(code, PAGE, PROT_READ | PROT_WRITE);
    memcpy(code + 1, &version, sizeof version);
    if (needs_protection)
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
    for (int i = 0; i < 200000; i++) {
        if (((int (*)(void))code)() != version)
            never();
        run_rounds(1);
    }
}

static void run_changing_code(long milliseconds, int in_place)
{
    needs_protection = in_place;
    code = patchable;
    if (!in_place) {
        code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
        memcpy(code, patchable, PAGE);
    }
    repeat_for(milliseconds, change_code_and_work);
}

/* Has the text of $SECRET in registers, on the stack and in thread-local memory. */
static void work_with_secret(void)
{
    uint64_t secret;
    const char *text = getenv("SECRET");
    if (!text)
        exit(2);
    memcpy(&secret, text, sizeof secret);
    for (volatile uint64_t copy = secret, i = 0; i < 10000; i++) {
        sink = secret & copy;
        run_rounds(4);
    }
}

int main(int argc, char **argv)
{
    long milliseconds = strtol(argv[1], NULL, 10);
    for (int i = 2; i < argc; i++) {
        const char *step = argv[i];
        if (strcmp(step, "wait") == 0) {
            puts("ready");
            fflush(stdout);
            while (getchar() != EOF)
                continue;
        } else if (strcmp(step, "main") == 0)
            run_for((void *)milliseconds);
        else if (strcmp(step, "threads") == 0)
            run_threads(milliseconds);
        else if (strcmp(step, "fork") == 0)
            run_child(milliseconds);
        else if (strcmp(step, "jit") == 0 || strcmp(step, "patch") == 0)
            run_changing_code(milliseconds, step[0] == 'p');
        else if (strcmp(step, "exec") == 0)
            return execv(argv[i + 1], argv + i + 1);
        else if (strcmp(step, "secret") == 0)
            repeat_for(milliseconds, work_with_secret);
        else
            run_library(step, milliseconds);
    }
    return 0;
}
