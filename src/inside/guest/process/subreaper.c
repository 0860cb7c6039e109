/* This runs confined, beside the workload. It keeps every signal blocked, so only KILL and STOP reach it. */
#include "inside/guest/process/subreaper.h"

#include "inside/guest/process/child.h"
#include "inside/guest/process/limits.h"
#include "inside/guest/process/workload_caps.h"
#include "lib/base/file.h"
#include "lib/base/signals.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    USUAL_OPEN_FILES = 1024, /* more would break programs that use select() */
    LAUNCH_STACK = 64 << 10,
};

/* A subreaper starts one program. */
static struct {
    char **argv;
    bool on_terminal;
    char *stack_top;
    int exec_errno;
} launch;

static void report(struct subreaper_report message)
{
    write_all(SUBREAPER_REPORT_FD, &message, sizeof(message));
}

static _Noreturn void give_up(int exit_code, const struct error *err)
{
    report((struct subreaper_report){SUBREAPER_FAILED, exit_code, *err});
    _exit(EXIT_SUCCESS);
}

static int prepare(const struct program *program, struct error *err)
{
    bool has_input = fcntl(STDIN_FILENO, F_GETFD) >= 0;
    fcntl(SUBREAPER_REPORT_FD, F_SETFD, FD_CLOEXEC);
    workload_caps_choose(program->is_service);
    if (isolation_confine(&program->confinement, err) < 0)
        return -1;
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail_errno(err, "cannot watch over a process");
    prctl(PR_SET_NAME, "hutch-subreaper");
    if (!has_input && open("/dev/null", O_RDONLY) != STDIN_FILENO)
        return fail_errno(err, "cannot open /dev/null");
    if (chdir(program->cwd) < 0) {
        fail_errno(err, "cannot enter the working directory %s", program->cwd);
        return error_hint(err, "create it first, or choose another");
    }

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_max, (rlim_t)USUAL_OPEN_FILES);
    setrlimit(RLIMIT_NOFILE, &files);
    umask(022);
    reset_signal_handlers();
    environ = program->env; /* execvp() takes PATH from here */
    return 0;
}

/* Shares the subreaper's memory, while that waits. execvp() hands a script without #! to the shell. */
static int become_program(void *context)
{
    setsid();
    if (launch.on_terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    report((struct subreaper_report){SUBREAPER_FORKED, getpid()});
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (limits_join_as_program(CHILD_LIMIT_FD) == 0 && workload_caps_impose() == 0)
        execvp(launch.argv[0], launch.argv);
    launch.exec_errno = errno;
    return EXIT_FAILURE;
}

static pid_t spawn_program(void)
{
    return clone(become_program, launch.stack_top, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

/* Returns the exit code that a shell would give. */
static int explain_exec_failure(const char *name, int errnum, struct error *err)
{
    struct stat info;
    bool is_path = strchr(name, '/'), exists = is_path && stat(name, &info) == 0;
    errno = exists && S_ISDIR(info.st_mode) ? EISDIR : errnum;
    fail_errno(err, "cannot run %s", name);
    if (err->errnum == EACCES)
        error_hint(err, "make it executable with chmod +x, or pass it to its interpreter");
    if (errnum != ENOENT)
        return 126;

    if (exists) {
        fail(err, ERR_NOT_FOUND, "cannot run %s: its interpreter was not found", name);
        error_hint(err, "check its #! line, and that its lines do not end in CRLF");
    } else if (strpbrk(name, " |;&<>")) {
        fail(err, ERR_NOT_FOUND, "%s: command not found", name);
        error_hint(err, "give each argument separately, or run a command line with sh -c");
    } else if (is_path) {
        error_hint(err, "the path must exist in the sandbox: copy the program in, or mount its folder");
    } else {
        fail(err, ERR_NOT_FOUND, "%s: command not found", name);
        error_hint(err, "install it, or give its path; the sandbox's PATH is %s", getenv("PATH"));
    }
    return 127;
}

static pid_t start(char **argv, bool on_terminal)
{
    /* For a script, execvp() copies the argument vector to the stack. */
    size_t stack_size = LAUNCH_STACK + 2 * sizeof(*argv) * strv_length((const char *const *)argv);
    char *stack = xmalloc(stack_size);

    struct error err;
    launch = (__typeof__(launch)){argv, on_terminal, stack + stack_size};
    pid_t pid = workload_caps_spawn(spawn_program);
    if (pid < 0) {
        fail_errno(&err, "cannot start a process for %s", argv[0]);
        give_up(0, &err);
    }
    if (launch.exec_errno)
        give_up(explain_exec_failure(argv[0], launch.exec_errno, &err), &err);
    report((struct subreaper_report){SUBREAPER_STARTED});
    return pid;
}

static int wait_status(const siginfo_t *info)
{
    return info->si_code == CLD_EXITED ? W_EXITCODE(info->si_status, 0) : W_EXITCODE(0, info->si_status);
}

_Noreturn void subreaper_run(const struct program *program)
{
    struct error err;
    if (prepare(program, &err) < 0)
        give_up(0, &err);
    pid_t pid = start(program->argv, program->on_terminal);
    /* A terminal stays open, or its master would see an end while the program can still open /dev/tty. */
    for (int fd = STDIN_FILENO; !program->on_terminal && fd <= STDERR_FILENO; fd++)
        close(fd);

    /* Report before reaping: if we are killed in between, PID 1 inherits the status. */
    for (siginfo_t info; TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | __WALL)) == 0;) {
        if (info.si_pid == pid) {
            report((struct subreaper_report){SUBREAPER_EXITED, wait_status(&info)});
            pid = 0;
        }
        waitpid(info.si_pid, NULL, __WALL);
    }
    _exit(EXIT_SUCCESS);
}
