/* Spins beneath frames that are hard to unwind: a signal, a realigned stack, a library's callback.
 */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

__attribute__((noinline)) static void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (int i = 0; i < 100000; i++)
            sink += i;
    }
}

__attribute__((noinline)) static void on_signal(int number)
{
    spin();
    sink += number;
}

__attribute__((noinline)) static int compare(const void *left, const void *right)
{
    raise(SIGUSR1);
    return *(const char *)left - *(const char *)right;
}

__attribute__((noinline)) static void realigned(size_t size)
{
    __attribute__((aligned(64))) volatile char aligned[64] = {1};
    char *letters = __builtin_alloca(size);
    letters[0] = letters[1] = aligned[0];
    qsort(letters, 2, 1, compare);
    sink += letters[0] + aligned[1];
}

int main(int count, char **words __attribute__((unused)))
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    realigned(count + 1);
    return 0;
}
