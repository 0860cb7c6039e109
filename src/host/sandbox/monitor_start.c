/*
 * The monitor's process launches the guest before it runs hutch-keeper. So the sandbox is built while the
 * keeper loads, the monitor inherits the guest to reap, and no keeper needs the privileges that a launch
 * takes.
 */
#include "host/sandbox/monitor_start.h"

#include "host/sandbox/config.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/spawn.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

struct monitor {
    const struct site *site;
    const struct placement *to_launch; /* or NULL */
    int fds[MONITOR_FD_END];
    bool launched;
};

/*
 * A dump would put secrets, tokens and the CA's key on disk. Linux ignores a limit of 0 when dumps are piped
 * to a collector, but takes 1 as a refusal, and no dump fits in a file of that size.
 */
static void refuse_core_dumps(void)
{
    struct rlimit core;
    if (getrlimit(RLIMIT_CORE, &core) == 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){MIN(core.rlim_max, 1), core.rlim_max});
}

static int prepare(void *context, struct error *err)
{
    struct monitor *monitor = context;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    refuse_core_dumps();
    if (!monitor->to_launch)
        return 0;
    if (dup2(monitor->fds[STDERR_FILENO], STDERR_FILENO) < 0)
        return fail_errno(err, "cannot give the guest its log");
    unlinkat(monitor->site->dir_fd, RUNTIME_FILE, 0); /* it tells of an earlier guest */
    monitor->fds[MONITOR_GUEST_FD] = monitor->to_launch->launch(monitor->site, err);
    monitor->launched = monitor->fds[MONITOR_GUEST_FD] >= 0;
    return monitor->launched ? 0 : -1;
}

pid_t monitor_spawn(const struct site *site, int listen_fd, int lock_fd, int lease_fd, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    if (!placement)
        return -1;
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_FD int log = openat(site->dir_fd, KEEPER_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (null < 0 || log < 0)
        return fail_errno(err, "cannot open the log of sandbox \"%s\"", site->name);

    AUTO_FREE char *program = install_path("libexec/hutch/hutch-keeper");
    struct monitor monitor = {site,
                              placement->transport || placement->is_running(site) ? NULL : placement,
                              {null, log, log, listen_fd, lock_fd, lease_fd, -1}};
    pid_t pid =
        spawn_program(&(struct spawn){program, ARGV(program, site->state_root, site->name), environ,
                                      monitor.fds, MONITOR_FD_END, .prepare = prepare, .context = &monitor},
                      err);
    if (pid >= 0 || (monitor.to_launch && !monitor.launched))
        return pid;
    if (monitor.launched)
        placement->kill(site, &(struct error){0});
    return error_hint(err, "Hutch's bin and libexec folders must stay side by side");
}
