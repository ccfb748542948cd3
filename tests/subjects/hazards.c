/* Code that a rewriter can break. It prints what each piece does, so that copies can be compared.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used, visibility("hidden")))

/* In hazards.S. */
int tiny(void), after_tiny(void), entered_inside(int), enters_neighbour(int), pointed_inside(void);
int is_read(void), reads_code(void), falls_off(void), calls_itself(void), holds_data(void);
int counts_down(long), returns_past(void), marked(void), table_then_data(unsigned);
int restartable(void), twice(int);
extern int (*const inner_pointer)(void);
int (*address_from_bare_code(void))(int), (*address_from_distance(void))(int);

KEEP int compared(int x)
{
    return x + 1;
}

KEEP int compared_in_bare_code(int x)
{
    return x + 2;
}

KEEP int compared_by_distance(int x)
{
    return x + 3;
}

static int (*volatile pointers[])(int) = {compared, compared_in_bare_code, compared_by_distance};

KEEP int in_table(int x)
{
    return x + 4;
}

KEEP int beside_a_number(int x)
{
    return x + 5;
}

/* Without relocations, only the first table shows by itself that it holds pointers. */
static volatile struct {
    long before;
    int (*sure[3])(int);
    long between;
    int (*unsure[3])(int);
    const char *number;
} tables = {
    1, {in_table, twice, compared}, 1, {beside_a_number, twice, compared}, (char *)holds_data + 7};

KEEP __attribute__((cold)) int rarely(int x)
{
    return printf("rarely %d\n", x);
}

/* gcc puts the calls of rarely() in a part of their own, which the table leads to. */
KEEP int switches(int choice, int x)
{
    for (int round = 0; round < 2; round++, choice++) {
        switch (choice) {
        case 0:
            x = twice(x);
            break;
        case 1:
            x += rarely(x);
            break;
        case 2:
            x = compared(x) ^ 77;
            break;
        case 3:
            x -= twice(choice);
            break;
        case 4:
            x *= rarely(choice);
            break;
        case 5:
            x = twice(x >> 1) + 5;
            break;
        }
    }
    return x;
}

/* As interpreters do, it hands out its labels, which are then stored and compared. */
KEEP intptr_t threads_code(void *const *program, intptr_t x)
{
    static void *const labels[] = {&&add, &&multiply, NULL, &&end};
    if (!program)
        return (intptr_t)labels;
    goto **program++;
add:
    x = twice((int)x) + 77;
    goto **program++;
multiply:
    x = compared((int)x) * 31;
    goto **program++;
end:
    return x;
}

KEEP long adds_to_label(const unsigned char *code)
{
    static const int distances[] = {0, &&multiply - &&add, &&end - &&add};
    long x = 1;
    goto *(&&add + distances[*code++]);
add:
    x += twice(77);
    goto *(&&add + distances[*code++]);
multiply:
    x *= compared(30);
    goto *(&&add + distances[*code++]);
end:
    return x;
}

__thread int per_thread = 5;

KEEP int uses_thread_storage(int x)
{
    return per_thread += x;
}

#if defined __GLIBC__ && !defined __code_model_large__
KEEP int (*choose(void))(int)
{
    return compared;
}

int chosen(int) __attribute__((ifunc("choose")));
#else
#define chosen compared
#endif

static jmp_buf place;

KEEP __attribute__((noreturn)) void leaves(int x)
{
    longjmp(place, x);
}

KEEP int comes_back(void)
{
    switch (setjmp(place)) {
    case 0:
        leaves(7);
    case 7:
        return 70;
    default:
        return 0;
    }
}

static void say_cleaned(void *text)
{
    puts(text);
}

KEEP void *exits_thread(void *result)
{
    pthread_cleanup_push(say_cleaned, "cleaned up");
    pthread_exit(result);
    pthread_cleanup_pop(0);
}

KEEP void show_assembly(void)
{
    int (*volatile indirect[])(void) = {tiny,          after_tiny, pointed_inside,
                                        inner_pointer, is_read,    marked};
    for (size_t i = 0; i < sizeof indirect / sizeof *indirect; i++)
        printf("%d ", indirect[i]());
    printf("%d %d %x\n", entered_inside(1), enters_neighbour(1), reads_code());
    printf("%d %d %d %d\n", falls_off(), calls_itself(), holds_data(), counts_down(5));
    printf("%d %d\n", returns_past(), restartable());
    printf("%d %d %d\n", table_then_data(0), table_then_data(1), table_then_data(2));
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? atol(argv[1]) : 1;
    long sum = 0;
    for (long i = 0; i < rounds; i++)
        sum += switches(2, (int)i & 0xff);
    printf("%ld\n", sum);
    printf("equal: %d %d %d\n", pointers[0] == compared, pointers[1] == address_from_bare_code(),
           pointers[2] == address_from_distance());
    printf("%d %d\n", tables.sure[0](1), tables.unsure[0](1));
    for (int choice = 0; choice < 7; choice++)
        printf("%d\n", switches(choice, 10));

    void *const *labels = (void *const *)threads_code(NULL, 0);
    void *program[] = {labels[0], labels[1], labels[0], labels[3]};
    printf("%ld %ld\n", (long)threads_code(program, 1),
           adds_to_label((unsigned char[]){0, 1, 0, 2}));
    printf("%d %d %d\n", uses_thread_storage(2), chosen(4), comes_back());
    fprintf(stdout, "%d %d\n", environ != NULL, getpagesize() != rand());
    show_assembly();

    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, exits_thread, "ended");
    pthread_join(thread, &result);
    return puts(result) < 0;
}
