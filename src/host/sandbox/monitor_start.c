#include "host/sandbox/monitor_start.h"

#include "host/sandbox/permit.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    REPORT_MS = 60000
};

/* The caller holds the folder's lock meanwhile, so nobody removes what is being launched. */
static int await_report(pid_t monitor, int fd, struct error *err)
{
    struct error report;
    bool has_come = TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN}, 1, REPORT_MS)) > 0;
    ssize_t length = has_come ? read(fd, &report, sizeof(report)) : -1;
    if (length == 1)
        return 0;
    process_kill(monitor);
    if (length == sizeof(report))
        *err = report;
    else
        fail(err, ERR_INTERNAL,
             has_come ? "hutch-monitor ended as it began" : "hutch-monitor did not begin in time");
    return -1;
}

/* We bind the keeper's socket and connect to it ourselves, so there is no moment of readiness to wait for. */
int monitor_start(const struct site *site, int lock_fd, bool tied, struct sandbox *sandbox, struct error *err)
{
    AUTO_FD int permits = permits_open(site, err); /* first, as whoever can connect may give one */
    AUTO_FD int listener = permits < 0 ? -1 : unix_listen(site->dir_fd, KEEPER_SOCKET, err);
    AUTO_FD int connection = listener < 0 ? -1 : unix_connect(site->dir_fd, KEEPER_SOCKET, err);
    if (connection < 0)
        return -1;
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_FD int log = openat(site->dir_fd, KEEPER_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (null < 0 || log < 0)
        return fail_errno(err, "cannot open the log of sandbox \"%s\"", site->name);

    AUTO_FD_PAIR int lease[2] = {-1, -1}, report[2] = {-1, -1};
    bool has_pipes = (!tied || pipe2(lease, O_CLOEXEC) == 0) && pipe2(report, O_CLOEXEC) == 0;
    AUTO_FREE char *program = install_path("libexec/hutch/hutch-monitor");
    int fds[MONITOR_FD_END] = {null, log, log, listener, lock_fd, lease[0], permits, report[1]};
    const struct spawn spawn = {program, ARGV(program, site->state_root, site->name), environ, fds,
                                COUNT(fds)};
    pid_t pid = has_pipes ? spawn_program(&spawn, err) : fail_errno(err, "cannot create a pipe");
    close_fd(&lease[0]);
    close_fd(&report[1]);
    if (pid < 0)
        return has_pipes ? error_hint(err, SIDE_BY_SIDE) : -1;
    if (await_report(pid, report[0], err) < 0)
        return -1;
    sandbox->monitor = pid;
    sandbox->lease_fd = take_fd(&lease[1]);
    sandbox->keeper = client_from_fd(take_fd(&connection));
    return 0;
}
