/*
 * posix_spawn() can neither orphan the new process nor reset every signal, and fork() would copy the caller's
 * page tables on the start-up path. So this uses vfork(), which is safe as no process of ours has threads, as
 * no signal handler can run in the child, and as that only sets its descriptors and signals before exec.
 */
#include "lib/base/spawn.h"

#include "lib/base/signals.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct attempt {
    const struct spawn *spawn;
    volatile int errnum; /* the child sets it if it fails */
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
    sigset_t none;
    sigemptyset(&none);
    setsid();
    reset_signal_handlers();
    if ((!spawn->cwd_fd || fchdir(spawn->cwd_fd) == 0) &&
        keep_descriptors(spawn->fds, spawn->fd_count) == 0 &&
        sigprocmask(SIG_SETMASK, spawn->blocked ?: &none, NULL) == 0)
        execve(spawn->program, (char *const *)spawn->argv, spawn->env);
    attempt->errnum = errno;
}

/* Returns once the child has run a program or ended. */
__attribute__((noinline)) static pid_t run_in_child(void (*run)(struct attempt *), struct attempt *attempt)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (pid == 0) {
        run(attempt); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(EXIT_SUCCESS);
    }
    if (pid < 0)
        attempt->errnum = errno;
    return pid;
}

static void go_between(struct attempt *attempt)
{
    pid_t pid = run_in_child(become_program, attempt);
    if (pid > 0 && attempt->errnum)
        waitpid(pid, NULL, 0);
}

pid_t spawn_program(const struct spawn *spawn, struct error *err)
{
    struct attempt attempt = {spawn};
    sigset_t all, before;
    int is_subreaper = 0; /* then the orphan would be our child anyway */
    bool goes_between = spawn->orphan && (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) < 0 || !is_subreaper);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = run_in_child(goes_between ? go_between : become_program, &attempt);
    if (pid > 0 && (goes_between || attempt.errnum))
        waitpid(pid, NULL, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = attempt.errnum;
    return errno ? fail_errno(err, "cannot run %s", spawn->program) : spawn->orphan ? 0 : pid;
}

static bool is_among(const char *variable, const char *const *names)
{
    while (*names && !after_prefix(after_prefix(variable, *names) ?: "", "="))
        names++;
    return *names;
}

char **spawn_environment(const char *const *names)
{
    static const char *const always[] = {"LD_LIBRARY_PATH", "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS",
                                         NULL};
    size_t count = strv_length((const char *const *)environ);
    char **chosen = xcalloc(count + 1, sizeof(char *)), **next = chosen;
    for (char **variable = environ; *variable; variable++)
        if (is_among(*variable, names) || is_among(*variable, always))
            *next++ = *variable;
    return chosen;
}
