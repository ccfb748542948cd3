#include "cli/terminal.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"

enum { USUAL_HEIGHT = 24 };

struct Terminal {
    struct termios settings;
    int screen_fd; /* what standard output was */
    int error_fd;  /* what standard error was, if that was a terminal; else -1 */
    int held_fd;
};

bool terminal_is_present(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void put(const Terminal *terminal, const char *text, size_t size)
{
    file_write_all(terminal->screen_fd, text, size, "the terminal", NULL);
}

Terminal *terminal_open(GError **error)
{
    struct termios settings;
    g_autofree char *path = NULL;
    AUTO_FD int held_fd = g_file_open_tmp("perfsmith-XXXXXX", &path, NULL);
    if (held_fd >= 0)
        unlink(path);
    AUTO_FD int screen_fd = held_fd < 0 ? -1 : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (screen_fd < 0 || tcgetattr(STDIN_FILENO, &settings) < 0) {
        set_error_from_errno(error, "cannot take over the terminal");
        return NULL;
    }
    fcntl(held_fd, F_SETFD, FD_CLOEXEC);
    fcntl(held_fd, F_SETFL, O_APPEND);
    Terminal *terminal = g_new(Terminal, 1);
    *terminal = (Terminal){settings, g_steal_fd(&screen_fd), -1, g_steal_fd(&held_fd)};
    dup2(terminal->held_fd, STDOUT_FILENO);
    if (isatty(STDERR_FILENO)) {
        terminal->error_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(terminal->held_fd, STDERR_FILENO);
    }
    settings.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    /* These would stop or end the process with the screen as it is. */
    settings.c_cc[VSUSP] = settings.c_cc[VQUIT] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &settings);
    put(terminal, ENTER_SCREEN, strlen(ENTER_SCREEN));
    return terminal;
}

void terminal_close(Terminal *terminal)
{
    fflush(stdout);
    put(terminal, LEAVE_SCREEN, strlen(LEAVE_SCREEN));
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal->settings);
    dup2(terminal->screen_fd, STDOUT_FILENO);
    if (terminal->error_fd >= 0)
        dup2(terminal->error_fd, STDERR_FILENO);
    char held[1 << 14];
    ssize_t size;
    for (off_t at = 0; (size = pread(terminal->held_fd, held, sizeof held, at)) > 0; at += size)
        put(terminal, held, size);
    close_fd(&terminal->screen_fd);
    close_fd(&terminal->error_fd);
    close_fd(&terminal->held_fd);
    g_free(terminal);
}

size_t terminal_height(const Terminal *terminal)
{
    struct winsize size = {0};
    ioctl(terminal->screen_fd, TIOCGWINSZ, &size);
    return size.ws_row ?: USUAL_HEIGHT;
}

void terminal_draw(Terminal *terminal, const char *text, size_t highlighted)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    size_t count = MIN(g_strv_length(lines), terminal_height(terminal));
    g_autoptr(GString) out = g_string_new("\033[H");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(out, "%s\033[2K%s%s\033[0m", i ? "\r\n" : "",
                               i == highlighted ? "\033[7m" : "", lines[i]);
    g_string_append(out, "\033[J");
    put(terminal, out->str, out->len);
}

/* Moves past the key at `*at`. An escape sequence that is not known gives 0. */
static int take_key(const char **at)
{
    static const struct {
        char last;
        char parameter;
        int key;
    } SEQUENCES[] = {
        {'A', 0, KEY_UP},   {'B', 0, KEY_DOWN},      {'C', 0, KEY_RIGHT},
        {'D', 0, KEY_LEFT}, {'~', '5', KEY_PAGE_UP}, {'~', '6', KEY_PAGE_DOWN},
    };
    const char *start = *at;
    if (start[0] != '\033' || (start[1] != '[' && start[1] != 'O'))
        return (guchar) * (*at)++;
    const char *last = start + 2 + strspn(start + 2, G_CSET_DIGITS ";");
    *at = last + (*last != '\0');
    for (size_t i = 0; i < G_N_ELEMENTS(SEQUENCES); i++) {
        char parameter = SEQUENCES[i].parameter;
        if (SEQUENCES[i].last == *last && (!parameter || parameter == start[2]))
            return SEQUENCES[i].key;
    }
    return 0;
}

GArray *terminal_read_keys(void)
{
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(int));
    char typed[256] = {0};
    if (read(STDIN_FILENO, typed, sizeof typed - 1) <= 0)
        g_array_append_vals(keys, &(int){KEY_END_OF_INPUT}, 1);
    for (const char *at = typed; *at;)
        g_array_append_vals(keys, &(int){take_key(&at)}, 1);
    return keys;
}
