/* Prints the word that it was built with; given an argument, it then waits for its input's end. */
#include <stdio.h>

#ifndef WORD
#define WORD "hello"
#endif

int main(int argc, char **argv)
{
    (void)argv;
    puts(WORD);
    fflush(stdout);
    while (argc > 1 && getchar() != EOF)
        continue;
    return 0;
}
