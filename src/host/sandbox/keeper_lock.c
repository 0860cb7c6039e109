#include "host/sandbox/keeper_lock.h"

#include "lib/base/file.h"
#include "model/protocol/monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <unistd.h>

#define LOCK_FILE "lock"

static struct flock byte_lock(off_t byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

bool keeper_is_alive(const struct site *site)
{
    AUTO_FD int fd = openat(site->dir_fd, LOCK_FILE, O_RDWR | O_CLOEXEC);
    struct flock lock = byte_lock(0);
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int keeper_lock_take(const struct site *site, unsigned wait_seconds, struct error *err)
{
    AUTO_FD int fd = openat(site->dir_fd, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot lock sandbox \"%s\"", site->name);
    struct flock lock = byte_lock(0);
    int result = fcntl(fd, F_OFD_SETLK, &lock);
    if (result < 0 && wait_seconds > 0) {
        interrupt_after(wait_seconds);
        result = fcntl(fd, F_OFD_SETLKW, &lock);
        alarm(0);
    }
    if (result == 0)
        return take_fd(&fd);
    fail(err, ERR_TIMEOUT, "the keeper of sandbox \"%s\" did not end within %u s", site->name, wait_seconds);
    return error_hint(err, "hutch stop %s", site->name);
}

static pid_t signer(int lock_fd, enum lock_role role)
{
    struct flock lock = byte_lock(role);
    return fcntl(lock_fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

bool keeper_is_orphaned(const struct site *site)
{
    AUTO_FD int fd = openat(site->dir_fd, LOCK_FILE, O_RDWR | O_CLOEXEC);
    return signer(fd, ROLE_MONITOR) == 0 && signer(fd, ROLE_KEEPER) > 0;
}

static void signal_one(const struct site *site, enum lock_role role, int signal_number)
{
    AUTO_FD int fd = openat(site->dir_fd, LOCK_FILE, O_RDWR | O_CLOEXEC);
    pid_t pid = signer(fd, role);
    AUTO_FD int process = pid > 0 ? pidfd_open(pid, 0) : -1;
    if (process >= 0 && signer(fd, role) == pid) /* so the pid was not reused */
        pidfd_send_signal(process, signal_number, NULL, 0);
}

void keeper_wake(const struct site *site)
{
    signal_one(site, ROLE_MONITOR, SIGCONT);
    signal_one(site, ROLE_KEEPER, SIGCONT);
}

int keeper_kill(const struct site *site, struct error *err)
{
    /* A process that was only just forked has not signed yet, so look more than once. */
    for (int attempt = 0; keeper_is_alive(site); attempt++) {
        signal_one(site, ROLE_MONITOR, attempt < 3 ? MONITOR_KILL_SIGNAL : SIGKILL);
        signal_one(site, ROLE_MONITOR, SIGCONT);
        signal_one(site, ROLE_KEEPER, SIGKILL);
        AUTO_FD int lock = keeper_lock_take(site, 1, err);
        if (lock < 0 && attempt == 5)
            return error_hint(err, "it may be running in another PID namespace");
    }
    return 0;
}
