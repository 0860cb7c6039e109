/*
 * The monitor. It owns what must outlive a crash (the sandbox's lock, the listening sockets and the secret
 * behind the URL tokens), and forks a new keeper whenever one dies. While it lives, no other user can take
 * the ports of its URLs.
 */
#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/monitor_client.h"
#include "confined/keeper/core/privileges.h"
#include "confined/keeper/core/reconnect.h"
#include "confined/keeper/services/control.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EARLY_DEATH_MS = 1000,
    BACKOFF_STEP_MS = 50,
    BACKOFF_MAX_MS = 500,
    EARLY_CRASHES_MAX = 20
};

static int listen_on_loopback(void)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

/* Runs its errands, reaps orphans too, and passes on a request to end. */
static int wait_for_keeper(pid_t keeper, const struct site *site, int signal_fd, int errand_fd,
                           bool *terminating)
{
    struct pollfd waits[] = {{signal_fd, POLLIN}, {errand_fd, POLLIN}};
    for (;;) {
        int status, keeper_status = -1;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == keeper)
                keeper_status = status;
        if (keeper_status != -1)
            return keeper_status;
        if (*terminating)
            kill(keeper, SIGTERM);
        poll(waits, COUNT(waits), -1);
        if (waits[1].revents && !monitor_serve(errand_fd, site))
            waits[1].fd = -1;
        struct signalfd_siginfo received;
        if (waits[0].revents && read(signal_fd, &received, sizeof(received)) > 0)
            *terminating |= received.ssi_signo != SIGCHLD;
    }
}

static int hold(struct keeper *keeper, const char *name)
{
    bool terminating = false;
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP); /* systemd ends a login session with both */
    sigprocmask(SIG_BLOCK, &signals, &before);
    sigaddset(&before, SIGTERM); /* until the keeper is ready for it */
    sigaddset(&before, SIGHUP);
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

    for (int early_deaths = 0;; keeper->respawned = true) {
        int64_t born = loop_now();
        int errands[2];
        bool can_fork = signal_fd >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, errands) == 0;
        pid_t pid = can_fork ? fork() : -1;
        if (pid == 0) {
            close(signal_fd);
            close(errands[0]);
            monitor_connect(errands[1]);
            prctl(PR_SET_NAME, "hutch-keeper");
            keeper_lock_sign(MONITOR_LOCK_FD, ROLE_KEEPER);
            sigprocmask(SIG_SETMASK, &before, NULL);
            keeper_run(keeper, name);
        }
        close_fd(&keeper->guest_fd);
        if (pid < 0) {
            log_line("cannot fork the keeper: %s", strerror(errno));
            return 1;
        }
        close(errands[1]);
        int status = wait_for_keeper(pid, &keeper->guest.site, signal_fd, errands[0], &terminating);
        close(errands[0]);
        if (status == 0)
            return 0;
        AUTO_FREE char *how = describe_wait_status(status);
        bool was_cut_off = WIFEXITED(status) && WEXITSTATUS(status) == RECONNECT_EXIT_AGAIN;
        if (!was_cut_off)
            log_line("the keeper %s", how);
        early_deaths = loop_now() - born < EARLY_DEATH_MS ? early_deaths + 1 : 0;
        if (early_deaths > EARLY_CRASHES_MAX && !was_cut_off &&
            !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
            return 1;
        poll(NULL, 0, MIN(early_deaths * BACKOFF_STEP_MS, BACKOFF_MAX_MS));
    }
}

int main(int argc, char **argv)
{
    if (argc == 4 && streq(argv[1], RECONNECT_ARGUMENT))
        return reconnect_main(argv[2], argv[3]);
    if (argc != 3 || fcntl(MONITOR_LISTEN_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(MONITOR_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("hutch-keeper is started by hutch, not by hand\n", stderr);
        return 2;
    }
    keeper_lock_sign(MONITOR_LOCK_FD, ROLE_MONITOR);
    prctl(PR_SET_NAME, "hutch-monitor");
    privileges_hide_memory();
    raise_file_limit();

    static struct keeper keeper;
    keeper.leased = fcntl(MONITOR_LEASE_FD, F_SETFD, FD_CLOEXEC) == 0;
    keeper.guest_fd = fcntl(MONITOR_GUEST_FD, F_SETFD, FD_CLOEXEC) == 0 ? MONITOR_GUEST_FD : -1;
    keeper.gateway_fd = listen_on_loopback();
    keeper.vnc_fd = listen_on_loopback();
    if (keeper.gateway_fd < 0 || keeper.vnc_fd < 0 ||
        getrandom(keeper.secret, sizeof(keeper.secret), 0) < 0 || setenv("HUTCH_HOME", argv[1], 1) < 0 ||
        chdir("/") < 0) {
        fail_errno(&keeper.failure, "cannot open a port on 127.0.0.1");
        keeper.failed = true;
    }
    struct error ignored; /* the keeper tries again, and reports it */
    if (site_open(&keeper.guest.site, argv[2], false, &ignored) == 0)
        site_load(&keeper.guest.site, &ignored);
    control_reserve();
    return hold(&keeper, argv[2]);
}
