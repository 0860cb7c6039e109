/*
 * posix_spawn() can neither run code in the new process nor orphan it, and fork() would copy the caller's
 * page tables on the start-up path. So this uses vfork(), which is safe as no process of ours has threads,
 * and as no signal handler can run in the child.
 */
#include "lib/base/spawn.h"

#include "lib/base/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct attempt {
    const struct spawn *spawn;
    struct error *err;
    volatile bool failed; /* the child sets it */
};

int keep_descriptors(int *fds, int count)
{
    /* One that stands where an earlier one belongs moves out of the way first. */
    for (int i = 0; i < count; i++)
        if (fds[i] >= 0 && fds[i] < i && (fds[i] = fcntl(fds[i], F_DUPFD, count)) < 0)
            return -1;
    for (int i = 0; i < count; i++) {
        if (fds[i] < 0)
            close(i);
        else if ((fds[i] == i ? fcntl(i, F_SETFD, 0) : dup2(fds[i], i)) < 0)
            return -1;
    }
    closefrom(count);
    return 0;
}

static void become_program(struct attempt *attempt)
{
    const struct spawn *spawn = attempt->spawn;
    setsid();
    if (!spawn->prepare || spawn->prepare(spawn->context, attempt->err) == 0) {
        reset_signal_handlers();
        sigset_t none;
        sigemptyset(&none);
        if ((!spawn->cwd_fd || fchdir(spawn->cwd_fd) == 0) &&
            keep_descriptors(spawn->fds, spawn->fd_count) == 0 &&
            sigprocmask(SIG_SETMASK, spawn->blocked ?: &none, NULL) == 0)
            execve(spawn->program, (char *const *)spawn->argv, spawn->env);
        fail_errno(attempt->err, "cannot run %s", spawn->program);
    }
    attempt->failed = true;
}

/* Returns once the child has run a program or ended. */
__attribute__((noinline)) static pid_t run_in_child(void (*run)(struct attempt *), struct attempt *attempt)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0) {
        run(attempt); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0) {
        fail_errno(attempt->err, "cannot run %s", attempt->spawn->program);
        attempt->failed = true;
    }
    return pid;
}

static void go_between(struct attempt *attempt)
{
    pid_t pid = run_in_child(become_program, attempt);
    if (pid > 0 && attempt->failed)
        waitpid(pid, NULL, 0);
}

pid_t spawn_program(const struct spawn *spawn, struct error *err)
{
    struct attempt attempt = {spawn, err};
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = run_in_child(spawn->orphan ? go_between : become_program, &attempt);
    if (pid > 0 && (spawn->orphan || attempt.failed))
        waitpid(pid, NULL, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return attempt.failed ? -1 : spawn->orphan ? 0 : pid;
}
