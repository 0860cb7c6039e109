#include "host/monitor/children.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/queue.h>
#include <sys/wait.h>

struct child {
    LIST_ENTRY(child) link;
    pid_t pid;
    child_exit_fn *exited;
    void *context;
};

static LIST_HEAD(, child) children;

struct child *child_watch(pid_t pid, child_exit_fn *exited, void *context)
{
    if (pid < 0)
        return NULL;
    struct child *child = NEW(struct child);
    *child = (struct child){.pid = pid, .exited = exited, .context = context};
    LIST_INSERT_HEAD(&children, child, link);
    return child;
}

void child_signal(const struct child *child, int signal_number)
{
    kill(child->pid, signal_number);
}

/* Until it is reaped, its id cannot pass to another process or group. */
void child_end(struct child *child, int grace_ms)
{
    if (!child)
        return;
    AUTO_FD int process = grace_ms ? pidfd_open(child->pid, 0) : -1;
    if (process >= 0 && kill(child->pid, SIGTERM) == 0)
        poll(&(struct pollfd){process, POLLIN}, 1, grace_ms);
    kill(-child->pid, SIGKILL);
    LIST_REMOVE(child, link);
    free(child);
}

void children_reap(void)
{
    for (siginfo_t info = {0}; waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid;) {
        struct child *child = LIST_FIRST(&children);
        while (child && child->pid != info.si_pid)
            child = LIST_NEXT(child, link);
        const struct child ended = child ? *child : (struct child){0};
        int status = 0;
        child_end(child, 0);
        waitpid(info.si_pid, &status, 0);
        if (ended.exited)
            ended.exited(ended.context, status);
    }
}

void children_end_all(void)
{
    while (!LIST_EMPTY(&children))
        child_end(LIST_FIRST(&children), 0);
}
