#include "cli/cli.h"

#include <signal.h>
#include <sys/signalfd.h>

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

void cli_catch_interrupts(Cli *cli)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < G_N_ELEMENTS(interrupts); i++) {
        /* One that is ignored, as under nohup, stays ignored. */
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, interrupts[i]);
    }
    cli->monitor.cancel_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    if (cli->monitor.cancel_fd >= 0)
        sigprocmask(SIG_BLOCK, &caught, NULL);
    /* A reader that goes away must not end us before the clean-up either. */
    signal(SIGPIPE, SIG_IGN);
}

int cli_pending_interrupt(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(interrupts); i++) {
        if (sigismember(&pending, interrupts[i]))
            return interrupts[i];
    }
    return 0;
}
