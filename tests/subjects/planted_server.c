/*
 * Usage: planted_server PORT STEPS [daemon] [workers] [nobody] [pid=FILE]
 * An HTTP server on loopback whose speed and faults are set when it is compiled. For each request
 * it does COST percent of STEPS steps, sleeps STALL microseconds, and answers STATUS with ANSWER.
 * Every fiftieth request costs TAIL times as much. With a PORT of 0 it only prints its answer.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef COST
#define COST 100
#endif
#ifndef STALL
#define STALL 0
#endif
#ifndef TAIL
#define TAIL 1
#endif
#ifndef STATUS
#define STATUS 200
#endif
#ifndef ANSWER
#define ANSWER 42
#endif

enum { NOBODY = 65534, TAIL_EVERY = 50 };

static const char *pid_file;

static void stop(int signal_number)
{
    (void)signal_number;
    if (pid_file)
        unlink(pid_file);
    _exit(0);
}

static void work(long steps)
{
    unsigned long state = 1;
    for (long step = 0; step < steps; step++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static void serve(int client, long steps)
{
    char request[1024];
    for (long count = 1; read(client, request, sizeof request) > 0; count++) {
        work(steps * COST / 100 * (1 + (count % TAIL_EVERY == 0) * (TAIL - 1)));
        if (STALL)
            usleep(STALL);
        dprintf(client, "HTTP/1.1 %d Done\r\nContent-Length: 2\r\n\r\n%02d", STATUS, ANSWER);
    }
    close(client);
}

static const char *option(char **argv, const char *name)
{
    for (; *argv; argv++) {
        if (strncmp(*argv, name, strlen(name)) == 0)
            return *argv + strlen(name);
    }
    return NULL;
}

static bool write_pid_file(void)
{
    FILE *file = fopen(pid_file, "w");
    return file && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0;
}

int main(int argc, char **argv)
{
    int port = argc > 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (port == 0)
        return printf("%d\n", ANSWER) < 0;
    pid_file = option(argv + 3, "pid=");
    signal(SIGTERM, stop);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if ((option(argv + 3, "daemon") && daemon(1, 1) < 0) ||
        (option(argv + 3, "nobody") && geteuid() == 0 && setuid(NOBODY) < 0) ||
        (pid_file && !write_pid_file()) ||
        bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, 9) < 0) {
        perror("planted_server");
        return 1;
    }
    long steps = strtol(argv[2], NULL, 10);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (!option(argv + 3, "workers")) {
            serve(client, steps);
        } else if (fork() == 0) {
            serve(client, steps);
            _exit(0);
        } else {
            close(client);
        }
    }
}
