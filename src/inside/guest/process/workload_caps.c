#include "inside/guest/process/workload_caps.h"

#include "inside/isolation/caps.h"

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
    bool found_it_full, is_service;
} child;

void workload_caps_set(const struct guest_caps *reported)
{
    caps.processes = (rlim_t)reported->processes;
    caps.reserve = caps.processes / RESERVE_DIVISOR;
    caps.oom_score = (int)reported->oom_score_adj;
    caps.nice = (int)reported->nice;
}

/* Only the soft limit, which can be raised again. */
static void limit_processes(rlim_t count)
{
    struct rlimit limit;
    if (caps.processes && getrlimit(RLIMIT_NPROC, &limit) == 0)
        setrlimit(RLIMIT_NPROC, &(struct rlimit){MIN(count, limit.rlim_max), limit.rlim_max});
}

static rlim_t processes_allowed(void)
{
    return caps.processes + (child.found_it_full ? 2 * caps.reserve : child.is_service ? caps.reserve : 0);
}

/* Whether the sandbox is nearly full is learnt by trying under a limit, which is cheaper than counting. */
pid_t workload_caps_spawn(pid_t (*spawn)(void))
{
    limit_processes(caps.processes - caps.reserve);
    pid_t pid = spawn();
    if (pid >= 0 || errno != EAGAIN)
        return pid;
    child.found_it_full = true;
    limit_processes(RLIM_INFINITY);
    return spawn();
}

pid_t workload_caps_fork(void)
{
    child.found_it_full = false;
    return workload_caps_spawn(fork);
}

/*
 * The /proc files of a process that is not dumpable belong to the host's root. Being dumpable for a
 * moment is safe, since the kernel lets nobody trace a process that has capabilities they lack.
 */
void workload_caps_raise_oom_score(void)
{
    prctl(PR_SET_DUMPABLE, 1);
    AUTO_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    prctl(PR_SET_DUMPABLE, 0);
    if (fd >= 0)
        dprintf(fd, "%d", caps.oom_score);
}

void workload_caps_choose(bool is_service)
{
    child.is_service = is_service;
    limit_processes(processes_allowed());
}

int workload_caps_impose(void)
{
    if (caps.nice && !child.is_service && !child.found_it_full &&
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + caps.nice) < 0)
        return -1;
    const struct rlimit limit = {processes_allowed(), processes_allowed()};
    return caps.processes ? setrlimit(RLIMIT_NPROC, &limit) : 0;
}
