/*
 * A threaded epoll server on loopback, under load from threads of its own. It says "ready", runs
 * until its input ends, and prints its counts of requests, failed ones and interrupted calls.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { WORKERS = 3, CLIENTS = 4, WAIT_MILLISECONDS = 50, REPLY_SECONDS = 30, WORK = 3000 };

static int epoll_fd;
static atomic_long requests, failures, interruptions;

static uint64_t answer_to(uint64_t number)
{
    for (int i = 0; i < WORK; i++)
        number = number % 3 ? number * 5 + i : number / 3 + 1;
    return number;
}

static long checked(long result)
{
    interruptions += result < 0 && errno == EINTR;
    return result;
}

static void watch(int operation, int fd)
{
    epoll_ctl(epoll_fd, operation, fd, &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.fd = fd}});
}

static void *serve(void *unused)
{
    for (struct epoll_event event;;) {
        uint64_t number;
        if (checked(epoll_wait(epoll_fd, &event, 1, WAIT_MILLISECONDS)) != 1)
            continue;
        if (checked(recv(event.data.fd, &number, sizeof number, MSG_WAITALL)) == sizeof number) {
            number = answer_to(number);
            checked(send(event.data.fd, &number, sizeof number, 0));
        }
        watch(EPOLL_CTL_MOD, event.data.fd);
    }
    return unused;
}

static void *ask(void *descriptor)
{
    int fd = (int)(intptr_t)descriptor;
    /* With a time limit, a stop would make recv() fail rather than restart. */
    struct timeval limit = {REPLY_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    for (uint64_t number = fd;; number++, requests++) {
        uint64_t reply = 0;
        checked(send(fd, &number, sizeof number, 0));
        checked(recv(fd, &reply, sizeof reply, MSG_WAITALL));
        failures += reply != answer_to(number);
    }
    return NULL;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, CLIENTS) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        return 1;
    epoll_fd = epoll_create1(0);
    pthread_t thread;
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&thread, NULL, serve, NULL);
    for (int i = 0; i < CLIENTS; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(fd, (struct sockaddr *)&address, size))
            return 1;
        watch(EPOLL_CTL_ADD, accept(listener, NULL, NULL));
        pthread_create(&thread, NULL, ask, (void *)(intptr_t)fd);
    }
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    printf("%ld %ld %ld\n", (long)requests, (long)failures, (long)interruptions);
    return 0;
}
