#include "daemon/signals.h"

#include "base/cleanup.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

struct Signals {
    int fd;
    Context *context;
    GThread *thread;
};

Signals *signals_catch(GError **error)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGHUP);
    int fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0) {
        set_error_from_errno(error, "cannot catch signals");
        return NULL;
    }
    sigprocmask(SIG_BLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
    Signals *signals = g_new(Signals, 1);
    *signals = (Signals){.fd = fd};
    return signals;
}

void signals_free(Signals *signals)
{
    close_fd(&signals->fd);
    g_free(signals);
}

static bool keeps_what_is_fixed(const Config *old, const Config *new, GError **error)
{
    if (g_strcmp0(old->store, new->store) == 0 && g_str_equal(old->host, new->host) &&
        g_strcmp0(old->metrics_listen, new->metrics_listen) == 0)
        return true;
    return fail(error, ERROR_FAILED, "`store`, `host` and `metrics-listen` need a restart");
}

static void reload(Context *context)
{
    g_autoptr(Config) old = context_config(context);
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) new = config_load(old->path, &error);
    if (!new || !keeps_what_is_fixed(old, new, &error)) {
        context_log(context, LOG_ERROR, "not reloaded", NULL, "%s; the old configuration stays",
                    error->message);
        return;
    }
    context_set_config(context, new);
    context_log(context, LOG_INFO, "reloaded", NULL, "%s is in force", new->path);
}

static void *serve(void *data)
{
    const Signals *signals = data;
    Context *context = signals->context;
    while (monitor_keep_going(&context->monitor, NULL)) {
        struct pollfd waits[] = {{signals->fd, POLLIN}, {context->monitor.cancel_fd, POLLIN}};
        poll(waits, G_N_ELEMENTS(waits), -1);
        struct signalfd_siginfo caught;
        if (read(signals->fd, &caught, sizeof caught) != sizeof caught)
            continue;
        if (caught.ssi_signo == SIGHUP)
            reload(context);
        else
            context_stop(context);
    }
    return NULL;
}

void signals_serve(Signals *signals, Context *context)
{
    signals->context = context;
    signals->thread = g_thread_new("signals", serve, signals);
}

void signals_stop_serving(Signals *signals)
{
    context_stop(signals->context);
    g_thread_join(g_steal_pointer(&signals->thread));
}
