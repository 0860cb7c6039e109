/*
 * PID 1 inherits orphans, so it has to wait for any child, and hands each status to whoever asked for it.
 * A watched number cannot be reused, as only this file reaps.
 */
#include "inside/guest/process/child.h"

#include "inside/guest/files/repair.h"
#include "inside/guest/process/limits.h"
#include "inside/guest/process/workload_caps.h"
#include "lib/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REAPS_PER_TURN = 256
};

static LIST_HEAD(, child) watched;
static loop_fn *on_childless;
static struct timer *reap_more;
static bool halted;

void child_keep_halted(bool halt)
{
    halted = halt;
}

void child_watch(struct child *child, pid_t pid)
{
    child->pid = pid;
    LIST_INSERT_HEAD(&watched, child, link);
}

void child_forget(struct child *child)
{
    if (child->pid)
        LIST_REMOVE(child, link);
    child->pid = 0;
}

void child_kill(struct child *child)
{
    if (child->pid)
        kill(child->pid, SIGKILL);
    child_forget(child);
}

static void deliver(pid_t pid, int status)
{
    struct child *child = LIST_FIRST(&watched);
    while (child && child->pid != pid)
        child = LIST_NEXT(child, link);
    if (!child)
        return;
    if (!WIFSTOPPED(status)) {
        child_forget(child);
        if (child->exited)
            child->exited(child->context, status);
    } else if (child->keep_running && !halted) {
        kill(pid, SIGCONT);
    }
}

static void reap(void *context)
{
    for (int i = 0; i < REAPS_PER_TURN; i++) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
        if (pid < 0)
            on_childless(NULL);
        if (pid <= 0)
            return;
        deliver(pid, status);
    }
    timer_start(reap_more, 1); /* a stream of orphans must not shut out everything else */
}

void child_reap_all(loop_fn *childless)
{
    on_childless = childless;
    watch_signal(SIGCHLD, reap, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGCHLD);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    reap_more = timer_after(0, reap, NULL);
}

bool child_any_left(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void keep_only(const int fds[CHILD_FDS], int limit_fd)
{
    int all[CHILD_LIMIT_FD + 1] = {[CHILD_LIMIT_FD] = limit_fd};
    memcpy(all, fds, CHILD_FDS * sizeof(*fds));
    if (keep_descriptors(all, COUNT(all)) < 0 ||
        (limit_fd >= 0 && fcntl(CHILD_LIMIT_FD, F_SETFD, FD_CLOEXEC) < 0))
        _exit(EXIT_FAILURE);
}

pid_t child_fork(const int fds[CHILD_FDS], struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = workload_caps_fork();
    if (pid == 0) {
        keep_only(fds, limits_join_as_helper());
        workload_caps_raise_oom_score();
        repair_all();
        return 0;
    }
    if (pid > 0 && halted)
        kill(pid, SIGSTOP);
    if (pid < 0) {
        fail_errno(err, "cannot start a process");
        if (err->errnum == EAGAIN)
            error_hint(err, "the sandbox is at its limit of processes: end some, or stop and start it");
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}
