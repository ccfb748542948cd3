/*
 * Usage: planted_load PORT REQUESTS [SECONDS]
 * The load for planted_server: so many requests, one after another, or as many as fit in SECONDS.
 * It prints the last answer, and its figures on standard error.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_REQUESTS = 1000000 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int ascending(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

int main(int argc, char **argv)
{
    static double latencies[MOST_REQUESTS];
    if (argc < 3)
        return 2;
    struct sockaddr_in address = {
        AF_INET, htons(strtol(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address) < 0) {
        perror("planted_load");
        return 1;
    }
    long wanted = argc > 3 ? MOST_REQUESTS : strtol(argv[2], NULL, 10);
    double started = now();
    double deadline = started + (argc > 3 ? strtod(argv[3], NULL) : 1e6);
    char reply[256];
    ssize_t size = 0;
    long count = 0;
    do {
        double sent = now();
        if (write(server, "GET /\r\n\r\n", 9) < 0 || (size = read(server, reply, sizeof reply)) < 2)
            return 1;
        latencies[count++] = now() - sent;
    } while (count < wanted && count < MOST_REQUESTS && now() < deadline);

    double rate = (double)count / (now() - started);
    qsort(latencies, count, sizeof *latencies, ascending);
    printf("answer: %.2s\n", reply + size - 2);
    fprintf(stderr, "rate: %.1f req/s\np99: %.1f us\n", rate, latencies[count * 99 / 100] * 1e6);
    return 0;
}
