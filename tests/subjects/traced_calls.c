/* Usage: traced_calls CASE [ARGUMENT]. Each case makes calls in a way that a tracer finds hard. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    long first, second, third;
} Triple;

static jmp_buf landing;

int leaf(int value);
int leaf(int value)
{
    return value + 1;
}

static int odd(int depth);

static int even(int depth)
{
    return depth ? odd(depth - 1) + leaf(depth) : 0;
}

static int odd(int depth)
{
    return depth ? even(depth - 1) + odd(depth - 1) : 1;
}

static void *worker(void *unused)
{
    even(6);
    return unused;
}

static void start_threads(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void jump(int depth)
{
    leaf(depth);
    if (depth == 0)
        longjmp(landing, 1);
    jump(depth - 1);
}

static void catch_jumps(void)
{
    for (volatile int round = 0; round < 3; round++) {
        if (!setjmp(landing))
            jump(3);
        leaf(0);
    }
}

static void in_child(void)
{
    leaf(1);
}

/* The child returns from here unless `ending` is "exec" or "exit". */
static void spawn(const char *self, const char *ending)
{
    if (fork() != 0) {
        wait(NULL);
        return;
    }
    in_child();
    if (strcmp(ending, "exec") == 0)
        execl(self, self, "recursion", NULL);
    if (strcmp(ending, "exit") == 0)
        _exit(0);
}

static void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*function)(int) = library ? dlsym(library, "leaf") : NULL;
    if (!function)
        exit(1);
    function(1);
}

static const char *describe(int number, const char *text, double real, char letter, Triple triple)
{
    return number + real + letter + (double)triple.third > 0 ? text : "";
}

static void pass_values(void)
{
    for (int length = 0; length < 200; length += 7) {
        char text[256] = "";
        memset(text, 'x', length);
        leaf((int)strlen(describe(length, text, 0.5, 'c', (Triple){1, 2, 3})));
    }
}

static void end_inside(const char *how)
{
    leaf(0);
    if (strcmp(how, "kill") == 0)
        raise(SIGKILL);
    exit(0);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    const char *argument = argc > 2 ? argv[2] : "";
    if (strcmp(name, "recursion") == 0)
        even(9);
    else if (strcmp(name, "threads") == 0)
        start_threads();
    else if (strcmp(name, "longjmp") == 0)
        catch_jumps();
    else if (strcmp(name, "fork") == 0)
        spawn(argv[0], argument);
    else if (strcmp(name, "dlopen") == 0)
        load(argument);
    else if (strcmp(name, "values") == 0)
        pass_values();
    else if (strcmp(name, "sleep") == 0)
        usleep(30000);
    else if (strcmp(name, "end") == 0)
        end_inside(argument);
    return leaf(-1);
}
