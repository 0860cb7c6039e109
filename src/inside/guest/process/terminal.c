#include "inside/guest/process/terminal.h"

#include "inside/guest/adopted.h"
#include "inside/isolation/ids.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

int terminal_open(const struct guest_control *size, bool for_root, int *master, int *slave, struct error *err)
{
    *master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (*master < 0 || unlockpt(*master) < 0)
        return fail_errno(err, "cannot create a terminal");
    /* Not every container's kernel has the ioctl, which spares a privileged guest from following a path. */
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    *slave = adopted() ? open(ptsname(*master) ?: "", flags) : ioctl(*master, TIOCGPTPEER, flags);
    if (*slave < 0)
        return fail_errno(err, "cannot open a new terminal");
    /* EINVAL: the sandbox has a single id, which owns the terminal already. */
    if (!for_root && !adopted() && fchown(*slave, AGENT_ID, (gid_t)-1) < 0 && errno != EINVAL)
        return fail_errno(err, "cannot give a terminal to agent");

    struct termios modes;
    if (tcgetattr(*slave, &modes) == 0) {
        modes.c_iflag |= IUTF8;
        tcsetattr(*slave, TCSANOW, &modes);
    }
    ioctl(*master, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80});
    terminal_resize(*master, size);
    return 0;
}

void terminal_resize(int master, const struct guest_control *size)
{
    int64_t rows = size->rows, columns = size->columns;
    if (rows > 0 && rows <= USHRT_MAX && columns > 0 && columns <= USHRT_MAX)
        ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = rows, .ws_col = columns});
}

char terminal_eof(int master)
{
    struct termios modes;
    bool known = tcgetattr(master, &modes) == 0 && modes.c_cc[VEOF] != _POSIX_VDISABLE;
    return (char)(known ? modes.c_cc[VEOF] : CEOF);
}
