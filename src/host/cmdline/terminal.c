#include "host/cmdline/terminal.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct termios before;
static bool changed;
static struct watch *interrupts[NSIG];
int interrupt_signal;

bool terminal_size(int *rows, int *columns)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
            *rows = size.ws_row;
            *columns = size.ws_col;
            return true;
        }
    }
    return false;
}

void terminal_make_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &before) < 0)
        return;
    struct termios raw = before;
    cfmakeraw(&raw);
    changed = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(void)
{
    if (changed)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    changed = false;
}

static void restore_and_die(int signal_number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
    raise(signal_number);
}

/* The terminal's own line editing would silently cut a line at 4,095 bytes. */
static int read_line(size_t limit, struct buf *line, struct error *err)
{
    for (;;) {
        cc_t key;
        ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, &key, 1));
        if (got < 0)
            return fail_errno(err, "cannot read the terminal");
        if (got == 0 || key == '\n' || key == '\r' || key == before.c_cc[VEOF])
            return 0;
        if (key == before.c_cc[VKILL]) {
            buf_clear(line);
        } else if (key == before.c_cc[VERASE]) {
            size_t kept = line->length;
            while (kept > 0 && (line->data[--kept] & 0xc0) == 0x80)
                continue;
            buf_truncate(line, kept);
        } else if (line->length <= limit) {
            buf_append(line, &key, 1);
        }
    }
}

int terminal_ask_hidden(const char *prompt, size_t limit, struct buf *line, struct error *err)
{
    if (tcgetattr(STDIN_FILENO, &before) < 0)
        return fail_errno(err, "cannot read the terminal's settings");
    static const int endings[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    FOR_EACH(number, endings)
        sigaction(*number, &(struct sigaction){.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND},
                  NULL);
    struct termios hidden = before;
    hidden.c_lflag &= ~(tcflag_t)(ECHO | ICANON);
    hidden.c_cc[VMIN] = 1;
    hidden.c_cc[VTIME] = 0;
    hidden.c_cc[VSUSP] = _POSIX_VDISABLE; /* a shell would turn echo on again before we resume */
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden) < 0)
        return fail_errno(err, "cannot turn off the terminal's echo");
    fputs(prompt, stderr);
    int status = read_line(limit, line, err);
    /* Further lines of a paste must not reach the shell. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
    fputc('\n', stderr);
    return status;
}

static void on_interrupt(void *slot)
{
    interrupt_signal = (int)((struct watch **)slot - interrupts);
}

void interrupt_catch(int number, bool always)
{
    struct sigaction inherited;
    if (always || (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN))
        interrupts[number] = watch_signal(number, on_interrupt, &interrupts[number]);
}

int interrupts_end(void)
{
    FOR_EACH(watch, interrupts)
        watch_destroy(TAKE(*watch));
    int number = interrupt_signal;
    interrupt_signal = 0;
    return number;
}
