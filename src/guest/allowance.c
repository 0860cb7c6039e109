#include "guest/allowance.h"

#include "base/file.h"
#include "isolation/caps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    RESERVE_DIVISOR = 16
};

static struct {
    rlim_t processes, reserve;
    int oom_score, nice;
} caps = {.oom_score = OOM_SCORE_LIMITED};

/* Of the last child. */
static struct {
    bool found_it_full;
    rlim_t processes;
    int nice;
} child;

void allowance_set(const json_t *report)
{
    caps.processes = (rlim_t)json_get_integer(report, "processes", 0);
    caps.reserve = caps.processes / RESERVE_DIVISOR;
    caps.oom_score = (int)json_get_integer(report, "oom_score_adj", caps.oom_score);
    caps.nice = (int)json_get_integer(report, "nice", 0);
}

/* Only the soft limit, which can be raised again. */
static void limit_processes(rlim_t count)
{
    struct rlimit limit;
    if (caps.processes && getrlimit(RLIMIT_NPROC, &limit) == 0)
        setrlimit(RLIMIT_NPROC, &(struct rlimit){MIN(count, limit.rlim_max), limit.rlim_max});
}

/* Whether the sandbox is nearly full is learnt by forking under a limit, which is far cheaper than counting.
 */
pid_t allowance_fork(void)
{
    child.found_it_full = false;
    limit_processes(caps.processes - caps.reserve);
    pid_t pid = fork();
    if (pid >= 0 || errno != EAGAIN)
        return pid;
    child.found_it_full = true;
    allowance_lift();
    return fork();
}

/*
 * The /proc files of a process that is not dumpable belong to the host's root. Being dumpable for a
 * moment is safe, since the kernel lets nobody trace a process that has capabilities they lack.
 */
void allowance_raise_oom_score(void)
{
    prctl(PR_SET_DUMPABLE, 1);
    AUTO_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    prctl(PR_SET_DUMPABLE, 0);
    if (fd >= 0)
        dprintf(fd, "%d", caps.oom_score);
}

void allowance_choose(bool is_service)
{
    child.processes = caps.processes + (child.found_it_full ? 2 * caps.reserve
                                        : is_service        ? caps.reserve
                                                            : 0);
    child.nice = is_service || child.found_it_full ? 0 : caps.nice;
    limit_processes(child.processes);
}

void allowance_lift(void)
{
    limit_processes(RLIM_INFINITY);
}

int allowance_impose(void)
{
    if (child.nice && setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + child.nice) < 0)
        return -1;
    return caps.processes ? setrlimit(RLIMIT_NPROC, &(struct rlimit){child.processes, child.processes}) : 0;
}
